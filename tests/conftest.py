import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import cdva
from evaluation_framework.making.rendering import read_frames, sample_clips

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

CANVAS = 640, 360


@pytest.fixture(scope="session")
def clips():
    return sample_clips()


@pytest.fixture(scope="session")
def originals(clips):
    return {name: cdva.extract(path) for name, path in clips.items()}


@pytest.fixture(scope="session")
def footage(clips):
    """footage("bikes", 2, 4): those seconds of a sample clip, as RGB frames of one size."""
    return lambda name, start, end, size=CANVAS: read_frames(clips[name], start, end, size)


@pytest.fixture(scope="session")
def photo(footage):
    return footage("bunny", 2, 2.04)[0]


@pytest.fixture(scope="session")
def grey(photo):
    return np.ascontiguousarray(photo[:, :, 1])


def program(name):
    return shutil.which(name, path=Path(sys.executable).parent)


@pytest.fixture
def run(tmp_path):
    """Run one of our commands in the test's folder, check its exit status, and see that it gave no traceback."""

    def run_command(name, *arguments, status=0, **options):
        words = [program(name), *map(str, arguments)]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=300, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run_command
