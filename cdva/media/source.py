"""One way in for videos and pictures."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cdva.media.inputs import require_file
from cdva.media.picture import PictureSource, read_picture
from cdva.media.video import VideoSource

Source = PictureSource | VideoSource


@contextmanager
def open_source(path: Path, threads: int = 1, skip_unreferenced: bool = False) -> Iterator[Source]:
    """Open a local file by what it holds, whatever its name. `threads` 0 lets the decoder use every core."""
    require_file(path)
    with path.open("rb") as file:
        if picture := read_picture(file, str(path)):
            yield picture
        else:
            file.seek(0)
            with closing(VideoSource(file, str(path), threads, skip_unreferenced)) as video:
                yield video
