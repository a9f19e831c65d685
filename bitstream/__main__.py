"""python -m bitstream FILE: prints what a descriptor holds, as `cdva-conformance --decoder` expects of any decoder."""

import json
import sys
from pathlib import Path

from bitstream.dump import dump

if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
    sys.exit("usage: python -m bitstream FILE, where FILE is a descriptor")
content = dump(Path(sys.argv[1]).read_bytes())
print(json.dumps(content))
sys.exit("error" in content)
