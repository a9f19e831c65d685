"""The samplers of D5.3, 4.1.1 and 4.2, on rendered zooms, pans and moving objects."""

import numpy as np
import pytest
from test_media import encode

import cdva
from cdva.keyframes.attention import attention, median_vectors
from cdva.keyframes.motion_field import Zoom, zoom_centre, zoom_votes
from evaluation_framework.making.rendering import write_video
from evaluation_framework.making.scenes import filmed, scene

SIZE = 320, 176
SCENE, OTHER = (scene(np.random.default_rng(seed), (900, 500)) for seed in (1, 2))
BLOCKS = np.indices((22, 40)).transpose(1, 2, 0)[:, :, ::-1] + 0.5


def zoom(zooms):
    return [filmed(SCENE, SIZE, (450, 250), factor) for factor in zooms]


def pan(frames, step=4):
    return [filmed(SCENE, SIZE, (200 + step * number, 250), 1) for number in range(frames)]


def times_of(descriptor):
    return [keyframe.time_ms / 1000 for keyframe in descriptor.keyframes]


def test_the_zoom_centre_is_where_the_vectors_cross_and_a_pan_has_none():
    places, rng, everywhere = BLOCKS.reshape(-1, 2), np.random.default_rng(0), np.ones((22, 40), bool)
    assert zoom_centre(places, 0.2 * (places - (12, 7)), rng) == pytest.approx((12, 7))
    assert zoom_centre(places, 0 * places + (2, 1), rng) is None
    assert [zoom_votes(speed * (BLOCKS - (12, 7)), everywhere, rng).argmax() for speed in (0.2, -0.2, 0)] == [
        Zoom.IN, Zoom.OUT, Zoom.NONE
    ]  # fmt: skip


def test_the_median_removes_a_stray_vector_and_attention_follows_the_formula():
    still, moving = np.zeros((2, 5, 5, 2), np.float32)
    moving[2, 2] = 3, 4
    assert not median_vectors(moving).any()
    assert attention(moving, still)[2, 2] == 5 + 5 + 0.25 * 5 * 10
    assert attention(moving, still, -1)[2, 2] == 10
    assert attention(moving, moving)[2, 1] == pytest.approx(5 / 8 + 0.25 * (5 / 8) ** 2)


# MJPEG has no motion vectors to export.
@pytest.mark.parametrize(("name", "codec", "pixels"), [("a.mp4", "libx264", "yuv420p"), ("a.avi", "mjpeg", "yuvj420p")])
def test_a_zoom_in_gives_its_first_frame_and_a_zoom_out_its_last(tmp_path, name, codec, pixels):
    inwards = zoom(np.geomspace(0.7, 1.4, 40))
    frames = inwards + [filmed(OTHER, SIZE, (450, 250), 1)] * 25 + inwards[::-1]
    descriptor = cdva.extract(
        encode(tmp_path / name, frames, codec, pixels),
        keyframes="motion",
        config={"skip_unreferenced": False, "attention_masks": False},
    )
    assert descriptor.shots == [(0, 1.6), (1.6, 2.6), (2.6, 4.2)]
    assert times_of(descriptor) == [0, pytest.approx(2.08, abs=0.1), 4.16]


def test_a_pan_gives_a_frame_for_each_height_and_no_mask(tmp_path):
    descriptor = cdva.extract(write_video(tmp_path / "a.mp4", pan(110)), keyframes="motion")
    assert times_of(descriptor) == pytest.approx([0, 176 / 4 / 25, 2 * 176 / 4 / 25], abs=0.25)
    assert len(descriptor.shots) == 1


@pytest.mark.parametrize("camera", [0, 2])
def test_a_moving_object_is_described_as_well_as_its_frame(tmp_path, camera):
    frames = pan(21, camera)
    for number, frame in enumerate(frames):
        frame[50:130, 60 + 3 * number : 160 + 3 * number] = OTHER[200:280, 400:500]
    descriptor = cdva.extract(write_video(tmp_path / "a.mp4", frames, 18), keyframes="motion")
    whole, region = descriptor.keyframes
    assert (region.start_ms, region.time_ms, region.end_ms) == (whole.start_ms, whole.time_ms, whole.end_ms)
    left = 60 + 3 * whole.time_ms / 40
    assert np.array(region.window) / 255 * (SIZE * 2) == pytest.approx([left, 50, left + 100, 130], abs=26)
    assert cdva.match(write_video(tmp_path / "b.mp4", [OTHER[200:280, 400:500]] * 3), descriptor).matched


def test_rvdw_keeps_a_frame_when_the_view_has_changed_and_none_while_it_has_not(tmp_path):
    frames = [np.zeros_like(pan(1)[0])] * 10 + pan(1) * 90 + pan(60, 8) + [filmed(OTHER, SIZE, (450, 250), 1)] * 15
    descriptor = cdva.extract(
        write_video(tmp_path / "a.mp4", frames), keyframes="rvdw", config={"skip_unreferenced": False}
    )
    assert descriptor.shots == [(0, 0.4), (0.4, 6.4), (6.4, 7)]
    black, still, *panned, cut = times_of(descriptor)
    assert (black, still, cut) == (0, 0.4, 6.4)
    assert 0.5 < (panned[0] - 4) * 25 * 8 / SIZE[0] < 1  # of the view is new


@pytest.mark.parametrize("sampler", ["rvdw", "motion"])
def test_real_footage_and_a_single_frame_match_the_default_description(tmp_path, clips, originals, photo, sampler):
    assert cdva.match(cdva.extract(clips["carphone"], keyframes=sampler), originals["carphone"]).matched
    assert cdva.match(
        cdva.extract(write_video(tmp_path / "a.mp4", [photo]), keyframes=sampler), originals["bunny"]
    ).matched
