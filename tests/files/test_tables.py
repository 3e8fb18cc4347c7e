import pytest

from kospeech.errors import KospeechError
from kospeech.files.tables import read_table

COLUMNS = {"id": ["id"], "text": ["text", "전사"]}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "table.csv").write_bytes(content.encode())
        return list(read_table(tmp_path / "table.csv", COLUMNS, **options))

    return read


@pytest.mark.parametrize(
    "content",
    [
        'id,text\na,"네, 네"',
        'id, text\na, "네, 네"',
        "ID;Text\na;네, 네",
        "id\t전사\na\t네, 네\n\t\n",
        "sep=|\nid|text\na|네, 네",
        'Recordings, March\n\n,text,id,\n0,"네, 네",a,',
        'id,text\na,"네, 네"\nid,text',
    ],
)
def test_separators_header_case_and_titles_do_not_change_the_rows(read, content):
    assert [cells for _, cells in read(content)] == [{"id": "a", "text": "네, 네"}]


def test_a_row_has_the_number_of_the_line_that_it_starts_on(read):
    assert [line for line, _ in read('title\nid,text\n\na,"one\ntwo"\nb,three')] == [4, 6]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_stray_quote_does_not_swallow_the_rows_after_it(read, separator):
    rows = read('id,text\na,"one\nb,two\nc,three"'.replace(",", separator))
    assert [cells["text"] for _, cells in rows] == ['"one', "two", 'three"']


def test_an_optional_column_may_be_absent(read):
    assert read("id\na", required=["id"]) == [(2, {"id": "a"})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,words\na,b", "no header row .* name, words"),
        ("", "no header row"),
        ("id,text\na,one, two", "line 2: the row has more cells"),
        ("id,text,Text\na,b,c", "line 1: two columns"),
        ("PK\3\4 and no more", "as a workbook"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(read, content, message):
    with pytest.raises(KospeechError, match=message):
        read(content)
