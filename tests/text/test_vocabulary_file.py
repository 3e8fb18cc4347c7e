import pytest

from kospeech.errors import KospeechError
from kospeech.text.vocabulary_file import VocabularyFile, read_vocabulary


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(content.encode(encoding))
        return read_vocabulary(tmp_path / "labels.csv")

    return read


def test_the_2020_vocabulary_keeps_its_ids(read):
    tokens = [" ", ",", *(chr(0xAC00 + number) for number in range(2035)), "<s>", "</s>", "_"]
    rows = [f"{number},{token},1" for number, token in enumerate(tokens)]
    rows[1] = '1,",",1'
    vocabulary = read("\r\n".join(["id,char,freq", *rows]), "utf-8-sig")
    assert vocabulary == VocabularyFile(tokens, start=2037, end=2038, pad=2039, unknown=None)


@pytest.mark.parametrize("first_header", ["id", "", "Unnamed: 0"])
@pytest.mark.parametrize("specials", [["<pad>", "<sos>", "<eos>"], ["_", "<s>", "</s>"]])
def test_later_vocabularies_have_their_special_tokens_found_by_name(read, first_header, specials):
    tokens = [*specials, " ", "가", "<unk>"]
    rows = [f"{number},{token},0" for number, token in enumerate(tokens)]
    vocabulary = read("\n".join([f"{first_header},char,freq", *reversed(rows)]), "cp949")
    assert vocabulary == VocabularyFile(tokens, start=1, end=2, pad=0, unknown=5)


@pytest.mark.parametrize("content", ["id,char\n0, \n1,가\n", " \n가\n"])
def test_missing_special_tokens_are_appended(read, content):
    assert read(content) == VocabularyFile([" ", "가", "<s>", "</s>", "<pad>"], 2, 3, 4, None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,char\n0,가\n0,나", "line 3: the id 0 is used twice"),
        ("id,char\n0,가\n5,나", "line 3: ids must run from 0 to 1"),
        ("id,char,freq\n0,가,1\n1,,,1", "line 3: there are more cells"),
        ("audio,label\na.pcm,a.txt", "no header row"),
        ("", "no vocabulary"),
    ],
)
def test_a_file_that_is_no_vocabulary_is_refused_with_the_cause(read, content, message):
    with pytest.raises(KospeechError, match=message):
        read(content)
