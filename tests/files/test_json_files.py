import pytest

from kospeech.errors import KospeechError
from kospeech.files.json_files import parse_json, values_at


def test_a_key_path_runs_through_lists_and_skips_what_lacks_it():
    label = {"set": {"Turns": [{"text": "a"}, {}, 7, {"text": "b"}]}}
    assert list(values_at(label, "set.turns[].text")) == ["a", "b"]


@pytest.mark.parametrize("depth", [200, 100_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(KospeechError, match="nest"):
        parse_json("[" * depth + "]" * depth, "a.json")


def test_broken_json_is_reported_with_its_line():
    with pytest.raises(KospeechError, match=r"a\.json, line 2"):
        parse_json('{\n"a": }', "a.json")
