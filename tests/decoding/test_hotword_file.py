from types import SimpleNamespace

from kospeech.decoding.hotword_file import read_hotwords


def test_a_weight_may_follow_a_comma_or_a_colon_unless_that_is_within_a_number(tmp_path):
    lines = "버즈,2", "페이: 1.5", "카카오톡,", "요한복음 3:16", "1,000", "네, 2번", "S24 :3"
    (tmp_path / "words.csv").write_text("\n".join(lines), "utf-8")
    phrases = read_hotwords(tmp_path / "words.csv", SimpleNamespace(covers=lambda _: True))
    assert phrases == {
        "버즈": 2,
        "페이": 1.5,
        "카카오톡": 1,
        "요한복음 3:16": 1,
        "1,000": 1,
        "네, 2번": 1,
        "S24": 3,
    }
