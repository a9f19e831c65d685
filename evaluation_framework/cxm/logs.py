"""The CXM's CSV and HTML logs."""

import html
from collections.abc import Sequence
from pathlib import Path

from bitstream.files import replacing
from cdva.errors import CdvaError
from cdva.text import spreadsheet_text

Row = Sequence[str | int | float]

PART_COLUMNS = ["headerSize", "globalSize", "localSize", "coordinateSize"]
EXTRACT_COLUMNS = [
    "id",
    "pathname",
    "nframes",
    "time",
    "fps",
    "descriptorSize",
    *PART_COLUMNS,
    "numKeyFrames",
    "numShots",
]
MATCH_COLUMNS = ["id", "queryName", "referenceName", "score", "firstMatchTime", "lastMatchTime"]
RETRIEVE_COLUMNS = ["id", "queryID", "matchingReferenceID", "score", "firstMatchTime", "lastMatchTime"]

_OPENINGS = {".csv": "id, ", ".html": '<!DOCTYPE html>\n<meta charset="utf-8">\n<title>cdva-cxm '}


def require_log(path: Path) -> None:
    """Logs are overwritten, but nothing else that has a log's name is."""
    if path.exists():
        with path.open("rb") as file:
            start = file.read(256).decode(errors="replace")
        if start and not start.startswith(_OPENINGS[path.suffix]):
            raise CdvaError(f"{path}: it is not a log of ours, so it is not overwritten")


def _csv_cell(value: str | int | float) -> str:
    if not isinstance(value, str):
        return f"{value:g}" if isinstance(value, float) else str(value)
    text = spreadsheet_text(value)
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"') else text


def write_log(path: Path, columns: list[str], rows: Sequence[Row]) -> None:
    """CSV or HTML, by the path's suffix."""
    if path.suffix == ".csv":
        header = ", ".join(columns) + (" " if columns == EXTRACT_COLUMNS else "")  # as the CXM's does
        lines = [header, *(", ".join(map(_csv_cell, row)) for row in rows)]
    else:
        shown = [place for place, column in enumerate(columns) if column not in PART_COLUMNS]
        lines = [f"{_OPENINGS['.html']}{html.escape(path.stem)}</title>", '<table border="1">']
        for tag, row in [("th", columns), *(("td", row) for row in rows)]:
            cells = (f"{row[place]:g}" if isinstance(row[place], float) else str(row[place]) for place in shown)
            lines.append("<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>")
        lines.append("</table>")
    with replacing(path) as file:
        file.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))
