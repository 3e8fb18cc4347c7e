import os
import sys

import pytest

from kospeech.files.tree import walk


def names(folder):
    return [entry.name for entry in walk(folder, "root")]


def test_litter_and_prepared_stores_are_skipped(tmp_path):
    for name in ["b.wav", "a/c.wav", "._b.wav", "__MACOSX/b.wav", "~$a.xlsx", "out/store.json", "out/d.wav"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert names(tmp_path) == ["root/a/c.wav", "root/b.wav"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, pipes, and names in any encoding")
def test_loops_and_pipes_are_skipped_and_cp949_names_are_read(tmp_path):
    (tmp_path / os.fsdecode("음성.wav".encode("cp949"))).touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to(tmp_path / "self")
    os.mkfifo(tmp_path / "pipe.wav")
    assert names(tmp_path) == ["root/음성.wav"]
