import pytest

from kospeech.alignment.script import read_script
from kospeech.errors import KospeechError


def test_a_script_loses_its_times_names_and_asides_but_keeps_its_pairs(tmp_path):
    lines = (
        "[제1장]",
        "",
        "00:12 김 과장: 안녕하세요. (웃음) (3시)/(세 시)에 봐요!",
        "- -5도인 10:30에 <밀양>을 봐요",
        "***",
    )
    (tmp_path / "a.txt").write_text("\r\n".join(lines), "utf-16")
    found = [(one.line, one.text) for one in read_script(tmp_path / "a.txt")]
    assert found == [(3, "안녕하세요."), (3, "(3시)/(세 시)에 봐요!"), (4, "-5도인 10:30에 밀양을 봐요")]


@pytest.mark.parametrize(
    "script",
    [
        "제목: 회의\n{a}: 안녕하세요.\n[웃음] 반가워요.\n{b} : 네.\n{a}: 앉으세요.",
        "[{a}] 안녕하세요.\n[웃음] 반가워요.\n[{b}]\n네.\n[00:09] [{a}] 앉으세요.",
        "{a} 00:03\n안녕하세요.\n반가워요.\n\n{b} 00:07\n네.\n\n{a} 1:00:09\n앉으세요.",
        "{a} (00:03): 안녕하세요.반가워요.\n00:07 {b}(영업팀): 네.\n- {a}: 앉으세요.",
    ],
)
@pytest.mark.parametrize(("a", "b"), [("김 과장", "이영희"), ("참석자 1", "Speaker 2")])
def test_a_name_is_the_speaker_until_the_next(script, a, b, tmp_path):
    (tmp_path / "a.txt").write_text(script.format(a=a, b=b).replace(" ", "\xa0", 3), "utf-8")
    found = [(one.speaker, one.text) for one in read_script(tmp_path / "a.txt") if one.speaker]
    assert found == [(a, "안녕하세요."), (a, "반가워요."), (b, "네."), (a, "앉으세요.")]


@pytest.mark.parametrize(
    ("script", "a", "b"),
    [
        ("{a} 00:03 여보세요 {b} 00:05 네 {a} 00:09 저예요 {b} 00:11 응", "참석자 1", "참석자 2"),
        ("{a}: 여보세요 {b}: 네 {a}: 저예요 {b}: 응", "철수", "영희"),
        ("{a}: 여보세요. {b}: 네. {a}: 저예요. {b}: 응.", "김 과장", "이 대리"),
        ("[{a}] 여보세요 [{b}] 네 [{a}] 저예요 [{b}] 응", "철수", "영희"),
    ],
)
def test_turns_on_one_line_are_told_apart(script, a, b, tmp_path):
    (tmp_path / "a.txt").write_text(script.format(a=a, b=b), "utf-8")
    found = [(one.speaker, one.text.strip(".")) for one in read_script(tmp_path / "a.txt")]
    assert found == [(a, "여보세요"), (b, "네"), (a, "저예요"), (b, "응")]


@pytest.mark.parametrize(
    "line", ["지금 시각은 10:30", "결론은 이렇습니다: 갑시다", "가 " * 60_000 + "끝"], ids=len
)
def test_speech_is_not_taken_for_a_name(line, tmp_path):
    (tmp_path / "a.txt").write_text(line, "utf-8")
    assert [(one.speaker, one.text) for one in read_script(tmp_path / "a.txt")] == [(None, line)]


def test_a_script_with_no_sentence_is_named(tmp_path):
    (tmp_path / "a.txt").write_text("[음악]\n", "utf-8")
    with pytest.raises(KospeechError, match=r"a\.txt holds no sentence"):
        read_script(tmp_path / "a.txt")
