import re
from dataclasses import fields
from pathlib import Path

import pytest
import yaml

from cdva.settings import Extraction, Matching, make_settings
from evaluation_framework.making.rendering import write_video

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_api_examples_run(tmp_path, monkeypatch, footage):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "r.mp4", footage("bunny", 0, 5))
    write_video(tmp_path / "q.mp4", footage("bunny", 2, 4))
    names = {}
    exec("\n".join(blocks("api.md", "python")), names)
    assert (names["start"], names["end"]) == pytest.approx((2, 4), abs=0.2)


def test_every_setting_is_documented_and_the_example_is_valid():
    page = (ROOT / "docs" / "settings.md").read_text()
    assert [field.name for field in fields(Extraction) + fields(Matching) if f"`{field.name}`" not in page] == []
    assert make_settings(config=yaml.safe_load(blocks("settings.md", "yaml")[0])).extraction.features == 150


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text(), re.MULTILINE)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
