"""The trained constants of the format. `tools/train_format.py` made them; a change is a new format version."""

import json
from pathlib import Path

CONSTANTS: dict[str, list[int]] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
