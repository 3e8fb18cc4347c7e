"""Subtitles as a corpus: what was said, once, by whom, and when."""

import pytest

from kospeech.corpora import CorpusSettings, read_corpus


@pytest.fixture
def read(tmp_path):
    def run(*cues, name="talk.vtt"):
        """A cue is a text that lasts two seconds, or a start, an end and a text."""
        timed = [(2 * n, 2 * n + 2, cue) if isinstance(cue, str) else cue for n, cue in enumerate(cues)]
        blocks = [f"00:00:{start:06.3f} --> 00:00:{end:06.3f}\n{text}" for start, end, text in timed]
        (tmp_path / name).write_text("\n\n".join(["WEBVTT"] * name.endswith("vtt") + blocks), "utf-8")
        (tmp_path / name).with_suffix(".wav").touch()
        return read_corpus([tmp_path], CorpusSettings()).utterances

    return run


@pytest.mark.parametrize("name", ["talk.vtt", "talk.srt"])
@pytest.mark.parametrize(
    ("cues", "said"),
    [
        (["가 나", "가 나\n다", "다\n라"], [(0, 2, "가 나"), (2, 4, "다"), (4, 6, "라")]),
        (
            ["가", "가\n나", "가\n나\n다", "나\n다\n라", "다\n라"],
            [(0, 2, "가"), (2, 4, "나"), (4, 6, "다"), (6, 8, "라")],
        ),
        (["가", "가\n네", "네\n네", "네\n네"], [(0, 2, "가"), (2, 4, "네"), (4, 6, "네"), (6, 8, "네")]),
        (
            ["국이", "국이 아직", "국이 아직\n따뜻", "국이 아직\n따뜻 하다"],
            [(0, 4, "국이 아직"), (4, 8, "따뜻 하다")],
        ),
        ([(0, 4, "가"), (2, 6, "나"), (4, 7, "다")], [(0, 2, "가"), (2, 4, "나"), (4, 7, "다")]),
        (["여보세요", "여보세요", "여보세요"], [(0, 2, "여보세요"), (2, 4, "여보세요"), (4, 6, "여보세요")]),
        (["네", "네 맞아요"], [(0, 2, "네"), (2, 4, "네 맞아요")]),
        (["가\n네", "네\n나", "다", "라"], [(0, 2, "가 네"), (2, 4, "네 나"), (4, 6, "다"), (6, 8, "라")]),
        ([(0, 3, "<v 갑>가"), (2, 4, "<v 을>나")], [(0, 3, "가"), (2, 4, "나")]),
    ],
)
def test_a_rolling_line_is_read_once_and_a_repeated_one_each_time(read, cues, said, name):
    assert [(one.audio.start, one.audio.end, one.raw_text) for one in read(*cues, name=name)] == said


def test_automatic_captions_are_drafts_and_may_begin_with_an_empty_line(read):
    first = "\n<00:00:00.100><c>가</c><00:00:01.000><c> 나</c>"
    found = read((0, 1.99, first), (1.99, 2, "가 나"), (2, 4, "가 나\n다"))
    assert [(one.raw_text, one.audio.end, one.is_draft) for one in found] == [
        ("가 나", 2, True),
        ("다", 4, True),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "<ruby>창문<rt>窓門</ruby>을",
        "<ruby><rb>창문</rb><rp>(</rp><rt.small>窓<b>門</b></rt><rp>)</rp></ruby>을",
        "<RUBY>창<RT>窓</RT>문<RT>門</RT></RUBY>을",
    ],
)
def test_ruby_text_is_not_said(read, text):
    assert read(text)[0].raw_text == "창문을"


@pytest.mark.parametrize(
    ("cues", "said"),
    [
        (["김지은: 가", "John Kim (영업팀): 나: 다"], [("김지은", "가"), ("John Kim (영업팀)", "나: 다")]),
        (
            ["민수 : 가", "나", "- 영희：다", ">> 민수:\n라"],
            [("민수", "가"), ("민수", "나"), ("영희", "다"), ("민수", "라")],
        ),
        (["[SPEAKER_00]: 가", "화자 2: 3시"], [("talk/SPEAKER_00", "가"), ("talk/화자 2", "3시")]),
        (["민수: 가\n영희: 나", "민수: 다"], [(None, "가 나"), ("민수", "다")]),
        (["<v 민수>가</v><v 영희>나</v>", "<v.loud 민수>민수: 다"], [(None, "가 나"), ("민수", "다")]),
        (
            ["민수: 가", "민수: 나", "이유는 이렇습니다: 다"],
            [("민수", "가"), ("민수", "나"), ("민수", "이유는 이렇습니다: 다")],
        ),
    ],
)
def test_a_name_is_the_speaker(read, cues, said):
    assert [(one.speaker, one.raw_text) for one in read(*cues)] == said


@pytest.mark.parametrize(
    "cues",
    [
        ["회의 3:30에 해요", "회의 3:40에 해요", "주소 https://a.kr"],
        ["주의: 뜨거워요", "주의: 미끄러워요"],
        ["준비물은 우산: 꼭", "오늘의 날씨: 맑음", "내가 말했다: 가자"],
        ["어벤져스: 엔드게임 봤어", "아니"],
    ],
)
def test_a_sentence_with_a_colon_keeps_its_words(read, cues):
    assert [(one.speaker, one.raw_text) for one in read(*cues)] == [(None, cue) for cue in cues]
