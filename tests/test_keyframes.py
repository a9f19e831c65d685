import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdva
from cdva.settings import RATES
from evaluation_framework.making.rendering import write_video
from evaluation_framework.making.scenes import shot


def blend(a, b, frames):
    return [(a + (b.astype(float) - a) * k / (frames + 1)).astype(np.uint8) for k in range(1, frames + 1)]


@pytest.mark.parametrize("skip", [False, True])
def test_cuts_and_dissolves_are_placed_to_a_frame_or_two(tmp_path, footage, skip):
    a, b, c = footage("bunny", 0, 2), footage("carphone", 0, 1.52), footage("bunny", 3, 5)
    path = write_video(tmp_path / "a.mp4", a + b + blend(b[-1], c[0], 12) + c)
    descriptor = cdva.extract(path, config={"skip_unreferenced": skip})
    assert np.allclose(descriptor.shots, [(0, 2), (2, 3.52), (4, 6)], atol=0.085)
    assert (descriptor.duration, descriptor.header.frames) == (6, 150)


def test_flicker_is_no_cut(tmp_path, footage):
    rng = np.random.default_rng(0)
    frames = [(frame * rng.uniform(0.6, 1)).astype(np.uint8) for frame in footage("carphone", 0, 3)]
    assert cdva.extract(write_video(tmp_path / "a.mp4", frames)).shots == [(0, 3)]


def test_a_fixed_camera_is_covered_and_later_keyframes_cost_little(tmp_path, photo):
    short, long = (cdva.extract(write_video(tmp_path / f"{n}.mp4", [photo] * n)) for n in (25, 500))
    assert max(keyframe.end_ms - keyframe.start_ms for keyframe in long.keyframes) < 3700
    assert [keyframe.start_ms for keyframe in long.keyframes[1:]] == [
        keyframe.end_ms for keyframe in long.keyframes[:-1]
    ]
    assert len(long.data) < 2 * len(short.data)
    assert len(cdva.extract(tmp_path / "500.mp4", config="bridget").keyframes) == 1  # the paper has no longest gap


def test_black_bars_are_cropped_but_dark_footage_is_not(tmp_path, photo):
    barred = np.pad(photo, ((120, 120), (0, 0), (0, 0)))
    windows = [
        cdva.extract(write_video(tmp_path / "a.mp4", [frame] * 5)).keyframes[0].window
        for frame in (barred, photo // 10)
    ]
    assert np.allclose(windows, [(0, 51, 255, 204), (0, 0, 255, 255)], atol=4)


@pytest.fixture(scope="module")
def stills(footage):
    noise = np.random.default_rng(0).integers(0, 256, (4, 45, 80, 1), np.uint8).repeat(4, 1).repeat(4, 2).repeat(3, 3)
    return [*noise, *footage("bikes", 0, 10, (320, 180))[::40]]


@given(
    shots=st.lists(st.tuples(st.integers(0, 10), st.integers(1, 14)), min_size=1, max_size=9),
    rate=st.sampled_from(["1K", "4K"]),
)
def test_the_rate_bounds_every_file(tmp_path_factory, stills, shots, rate):
    frames = [stills[still] for still, length in shots for _ in range(length)]
    descriptor = cdva.extract(write_video(tmp_path_factory.getbasetemp() / "rate.mp4", frames), rate)
    assert descriptor.duration == len(frames) / 25
    assert 0 < len(descriptor.data) <= RATES[rate] * max(1, descriptor.duration)
    assert descriptor.keyframes


def test_a_slow_drift_over_fine_texture_is_no_dissolve(tmp_path):
    frames = shot(np.random.default_rng(5), (224, 128), 45)
    assert cdva.extract(write_video(tmp_path / "a.mp4", frames)).shots == [(0, 1.8)]
