import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from kospeech.errors import KospeechError
from kospeech.files.archives import open_archive

MEMBERS = {f"clips/{number}.pcm": bytes([number]) * 500 for number in range(20)}


def packed(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.fixture
def first_slice(tmp_path):
    data = packed(MEMBERS)
    for offset in range(0, len(data), 900):  # By name, part1800 would come before part900.
        (tmp_path / f"a.zip.part{offset}").write_bytes(data[offset : offset + 900])
    return tmp_path / "a.zip.part0"


def test_many_threads_read_members_that_span_slices(first_slice):
    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(lambda name: open_archive(str(first_slice)).read(name), [*MEMBERS] * 5))
    assert contents == [*MEMBERS.values()] * 5


def test_a_missing_slice_is_named(first_slice):
    first_slice.with_suffix(".part1800").unlink()
    with pytest.raises(KospeechError, match=r"a\.zip\.part1800 is missing"):
        open_archive(str(first_slice))


def test_a_download_without_its_end_is_refused(tmp_path):
    (tmp_path / "a.zip").write_bytes(packed(MEMBERS)[:3000])
    with pytest.raises(KospeechError, match="its end may be missing"):
        open_archive(str(tmp_path / "a.zip"))


def test_cp949_names_without_the_utf8_flag_are_read(tmp_path):
    (tmp_path / "a.zip").write_bytes(packed({"XXXX.txt": b"text"}).replace(b"XXXX", "원천".encode("cp949")))
    assert open_archive(str(tmp_path / "a.zip")).read("원천.txt") == b"text"


def test_a_damaged_member_costs_no_other(tmp_path):
    (tmp_path / "a.zip").write_bytes(packed(MEMBERS).replace(b"\3" * 500, b"\4" * 500))
    archive = open_archive(str(tmp_path / "a.zip"))
    with pytest.raises(KospeechError, match="damaged"):
        archive.read("clips/3.pcm")
    assert archive.read("clips/4.pcm") == MEMBERS["clips/4.pcm"]


def test_deflate64_is_named_as_the_cause(tmp_path):
    data = bytearray(packed({"a.txt": b"text"}))
    data[data.index(b"PK\1\2") + 10] = 9
    (tmp_path / "a.zip").write_bytes(data)
    with pytest.raises(KospeechError, match="Deflate64"):
        open_archive(str(tmp_path / "a.zip")).read("a.txt")
