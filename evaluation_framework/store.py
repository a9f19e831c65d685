"""What an evaluation has finished, under keys that hold everything that it depends on."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cdva.errors import CdvaError

FOLDER = "cdva-cache"


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


class Store:
    """Small results in SQLite, and a folder for the large ones. It may be deleted at any time between runs."""

    def __init__(self, output: Path) -> None:
        self.folder = output.absolute() / FOLDER
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._errors():
            self._database = sqlite3.connect(self.folder / "results.sqlite", timeout=60)
            self._database.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT NOT NULL)")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, ValueError) as error:
            raise CdvaError(f"{self.folder}: {error}; this folder is only a cache, and may be deleted") from None

    def get(self, key: str) -> Any:
        with self._errors():
            row = self._database.execute("SELECT value FROM results WHERE key = ?", [key]).fetchone()
            return row and json.loads(row[0])

    def put(self, values: dict[str, Any]) -> None:
        with self._errors(), self._database:
            rows = [(key, json.dumps(value)) for key, value in values.items()]
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)

    def place(self, kind: str, key: str) -> Path:
        return self.folder / kind / key

    def close(self) -> None:
        self._database.close()
