import re
import shlex

import pytest

from kospeech.cli import parser_for
from kospeech.training import load_recipe
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def commands(page):
    """The words of each kospeech command in the page's examples."""
    text = page.read_text("utf-8").replace("\\\n", "")
    found = re.findall(
        r"^(?:\$ | {4})?(?:[^|`\n]+\| |torchrun .* -m )?kospeech (\w+ .*--.*|score .*)", text, re.MULTILINE
    )
    return [shlex.split(line, comments=True) for line in found]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_every_example_has_only_options_and_settings_that_exist(page):
    for name, *words in commands(page):
        config = getattr(parser_for(name).parse_intermixed_args(words), "config", None)
        is_bundled = config and (ROOT / "configs" / config).with_suffix(".yaml").exists()
        overrides = [word for word in words if re.match(r"[\w.]+=", word) and "plugins=" not in word]
        default = "streaming_small" if page.name == "live.md" else None  # No other model takes chunks.
        load_recipe(config if is_bundled else default, overrides)
