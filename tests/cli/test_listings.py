import json
import re
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.fixture(scope="module")
def page():
    """From a process of its own, in which no test has registered a plug-in."""
    return subprocess.check_output([sys.executable, ROOT / "bin/settings.py", "--markdown"], encoding="utf-8")


def test_the_manual_s_page_of_settings_is_the_generated_one(page):
    assert page == (ROOT / "docs/settings.md").read_text("utf-8"), "Run kospeech settings --markdown."


def test_every_setting_has_a_type_a_default_and_a_meaning(page):
    rows = [line.split(" | ") for line in page.splitlines() if line.startswith("| `")]
    assert len(rows) > 150
    assert [key for key, kind, _, meaning in rows if kind == "any" or not meaning.endswith(". |")] == []


def test_the_manual_names_no_setting_that_does_not_exist(page):
    keys = set(re.findall(r"^\| `([\w.]+)`", page, re.MULTILINE))
    known = {key.rsplit(".", cut)[0] for key in keys for cut in range(3)}
    sections = "|".join({key.partition(".")[0] for key in keys if "." in key})
    for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        named = re.findall(rf"(?<=[` ])((?:{sections})\.[a-z_0-9.]*[a-z_0-9])(?==)", path.read_text("utf-8"))
        assert [key for key in named if key not in known and "weights." not in key] == [], path


def test_settings_lists_one_section_or_one_key_and_suggests_a_near_name(cli):
    listed = cli("settings", "model.encoder").out
    assert "[model.encoder.name=conformer]" in listed
    assert "model.encoder.kernel = 15   (integer ≥ 1)" in listed
    assert "decode.beam" not in listed
    (section,) = json.loads(cli("settings", "decode.beam", "task=translation", "--json").out)["sections"]
    assert [(one["key"], one["default"]) for one in section["settings"]] == [("decode.beam", "5")]
    assert "Did you mean 'decode'?" in cli("settings", "decoding", status=2).err


def test_recipes_lists_each_bundled_one_and_so_does_the_manual(cli):
    recipes = json.loads(cli("recipes", "--json").out)["recipes"]
    assert {one["name"] for one in recipes} == {path.stem for path in (ROOT / "configs").glob("*.yaml")}
    manual, printed = (ROOT / "docs/how-to/recipes.md").read_text("utf-8"), cli("recipes").out
    assert all(f"`{one['name']}`" in manual and one["summary"] in printed for one in recipes)
