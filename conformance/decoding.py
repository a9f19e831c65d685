"""The first level: decoding is exact, and an invalid stream is refused for the right reason."""

import json
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bitstream.dump import dump
from cdva.errors import CdvaError, SettingsError
from conformance.suite import FOLDER, Case, first_difference

Decoder = Callable[[Path], Any]
PATIENCE = 60  # seconds for one vector


def our_decoder(path: Path) -> Any:
    return dump(path.read_bytes())


def other_decoder(command: str) -> Decoder:
    """A program that is given a file as its last argument, or in place of {}, and prints JSON."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise SettingsError(f"--decoder: {error}") from None
    if not words or not shutil.which(words[0]):
        raise SettingsError(f"--decoder: there is no program {' '.join(words[:1])!r}")

    def decoder(path: Path) -> Any:
        arguments = [str(path) if word == "{}" else word for word in words] + [str(path)] * ("{}" not in words)
        done = subprocess.run(arguments, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE)
        try:
            answer = json.loads(done.stdout)
        except ValueError:
            raise CdvaError(f"it printed no JSON, and ended with status {done.returncode}") from None
        if bool(done.returncode) != (isinstance(answer, dict) and "error" in answer):
            raise CdvaError(f"its status {done.returncode} contradicts what it printed")
        return answer

    return decoder


def check_decoding(decoder: Decoder, case: Case) -> str:
    expected = {"error": case["error"]} if "error" in case else json.loads((FOLDER / case["content"]).read_bytes())
    return first_difference(decoder(FOLDER / case["name"]), expected, lambda _path, found, wanted: found == wanted)
