import csv
import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_media import encode

import cdva
from bitstream import Timecode
from bitstream.timecode import unpack_timecode

NTSC = Fraction(30000, 1001)


@pytest.mark.parametrize(
    ("rate", "first", "frames", "label"),
    [
        (Fraction(25), "10:00:00:00", 1526, "10:01:01:01"),
        (Fraction(25), "23:59:59:24", 1, "00:00:00:00"),
        (Fraction(25), "", 25 * 3600 * 30, "30:00:00:00"),
        (Fraction(25), "01:00:00:29", 0, "00:00:00:00"),
        (NTSC, "00:00:59;29", 1, "00:01:00;02"),
        (NTSC, "00:09:59;29", 1, "00:10:00;00"),
        (NTSC, "00:00:00;00", 107892, "01:00:00;00"),
        (NTSC, "00:00:00:00", 107892, "00:59:56:12"),
        (2 * NTSC, "00:00:59;59", 1, "00:01:00;04"),
    ],
)
def test_labels_are_those_of_smpte(rate, first, frames, label):
    assert Timecode.of_source(rate, first).label(float(frames / rate)) == label


@given(st.fractions(Fraction(1, 100), Fraction(9999, 10)), st.sampled_from(":;"), st.integers(0, 10**7))
def test_a_label_reads_back_as_its_frame(rate, separator, frames):
    timecode = Timecode.of_source(rate, f"00:00:00{separator}00")
    label = timecode.label(frames * timecode.denominator / timecode.numerator)
    assert timecode.valid
    assert unpack_timecode(timecode.packed) == timecode
    assert Timecode.of_source(rate, label).label(0) == label


@pytest.mark.parametrize(("name", "codec"), [("tape.mov", "libx264"), ("tape.mxf", "mpeg2video")])
def test_matches_and_hits_give_the_sources_own_timecode(tmp_path, footage, run, name, codec):
    def stamped(stream):
        stream.container.metadata["timecode"], stream.codec_context.bit_rate = "10:00:00:00", 3_000_000

    encode(tmp_path / name, footage("bikes", 0, 7), codec, prepare=stamped)
    encode(tmp_path / "q.mp4", footage("bikes", 3.04, 5.04))
    (row,) = csv.DictReader(run("cdva-match", "q.mp4", name, "--csv").stdout.splitlines())
    assert (row["query_in"], row["query_out"], row["reference_in"][:9]) == ("00:00:00:00", "00:00:02:00", "10:00:03:")
    assert json.loads(run("cdva-inspect", name, "--json").stdout)["timecode"] == "10:00:00:00"
    with cdva.Index(tmp_path / "archive") as index:
        index.add(tmp_path / name)
        assert index.search(tmp_path / "q.mp4")[0].segments[0].reference_timecode[0] == row["reference_in"]
