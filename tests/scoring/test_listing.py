import pytest

from kospeech.errors import KospeechError
from kospeech.scoring.listing import read_listing

TEXTS = {"u1": "어/ (3개)/(세개)", "u2": "좋아 (진짜)", "u3": "", "u4": "네, 맞아 b/"}
FORMS = ["{key} {text}", "{key} :: {text}", "{key}\t{text}", "{text} ({key})", "{text}\t({key})"]


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        (tmp_path / "list.txt").write_bytes(content.encode(encoding))
        return read_listing(tmp_path / "list.txt").texts

    return read


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp949", "utf-16"])
def test_every_form_gives_the_same_texts(read, form, encoding):
    lines = [form.format(key=key, text=text) for key, text in TEXTS.items()]
    assert read("\r\n\r\n".join(lines), encoding) == TEXTS


@pytest.mark.parametrize("text", ["(3개)/(세개)", "(세개) / (3개)", "(세개)(3개)", "좋아 (진짜)", "(NO:3개)"])
def test_brackets_that_end_a_transcript_are_not_an_id(read, text):
    assert read(f"u1 {text}") == {"u1": text}


def test_paths_may_hold_spaces_even_with_an_empty_text(read):
    assert read("my clips/a 1.wav\t네 네\nmy clips/b.wav\t\n") == {
        "my clips/a 1.wav": "네 네",
        "my clips/b.wav": "",
    }
    assert read("my clips/b.wav\t\n") == {"my clips/b.wav": ""}


def test_a_spreadsheets_quotes_are_undone_and_a_transcripts_are_kept(read):
    assert read('"id"\t"text"\n"u1"\t"네, ""응"""\nu2\t"왜" 그래') == {"u1": '네, "응"', "u2": '"왜" 그래'}


@pytest.mark.parametrize(
    "content",
    [
        'u1,"네, 맞아"\n,\nu2,응 그래\nu3,',
        "u1;네, 맞아\nu2;응 그래\nu3;",
        "네, 맞아\tu1\n응 그래\tu2\n\tu3",
        ',화자,문장,파일명\n0,김,"네, 맞아",u1\n1,이,응 그래,u2\n2,박,,u3',
        "text\tID\tseconds\n네, 맞아\tu1\t1\n응 그래\tu2\t2\n\tu3\t3",
    ],
)
def test_a_table_is_read_as_a_spreadsheet_saves_it(read, content):
    assert read(content) == {"u1": "네, 맞아", "u2": "응 그래", "u3": ""}


def test_a_header_and_comments_are_not_utterances(read):
    assert read("# beam 4\nID\tText\nu1\t네\n;; done") == {"u1": "네"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("u1 네\n\nu1 응", "line 3: 'u1' is also on line 1"),
        ("a :: 네\nb :: 응\nc 왜", "line 3: the other lines start with 'PATH ::'"),
        ("네 (u1)\n응 (u2)\n왜 그래", r"line 3: the other lines end in '\(ID\)'"),
        ("a.pcm\t네\t5 7", "line 1: it has 3 tab-separated columns"),
        ("u1,네 맞아\nu2,응, 그래", "line 2: it has more than 2 columns"),
        ("id\tref\thyp\nu1\t네\t응", "line 1: it has 3 tab-separated columns"),
        ("네 맞아\n그래, 가자", "line 1: it starts with a Korean word, not an id"),
        ("\n", "lists no utterances"),
    ],
)
def test_an_unclear_file_is_refused_by_line(read, content, message):
    with pytest.raises(KospeechError, match=rf"list\.txt,? {message}"):
        read(content)
