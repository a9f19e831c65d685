"""Cut and edit a real clip, then find it in a small archive."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from evaluation_framework.making.rendering import read_frames, sample_clips, with_banner, write_video

CUT = 3.4, 7.0


def command(folder: str, *words: str) -> str:
    print("$", *words, flush=True)
    program = shutil.which(words[0], path=Path(sys.executable).parent) or words[0]
    done = subprocess.run([program, *words[1:]], cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout.replace(os.path.join(os.path.realpath(folder), ""), "")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        clips = sample_clips()
        Path(folder, "clips").mkdir()
        for name, path in clips.items():
            shutil.copy(path, Path(folder, "clips", f"{name}.mp4"))
        print(f"edit.mp4 is bikes.mp4 from {CUT[0]} to {CUT[1]} s: mirrored, cropped, captioned and compressed hard.")
        frames = read_frames(clips["bikes"], *CUT, (480, 204))
        write_video(
            Path(folder, "edit.mp4"), (with_banner(frame[:, 419:59:-1], "CITY") for frame in frames), quality=34
        )
        command(folder, "cdva-index", "add", "archive", "clips")
        answer = command(folder, "cdva-retrieve", "archive", "edit.mp4")
    print(answer, end="")
    if "match  clips/bikes.mp4" not in answer.replace(os.sep, "/"):
        sys.exit("The clip was not found.")


if __name__ == "__main__":
    main()
