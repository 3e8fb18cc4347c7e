"""Stores that earlier releases wrote, and stores of later ones."""

import json
import shutil

import numpy as np
import pytest

from kospeech.audio.features import LogMel
from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.reading import read_audio
from kospeech.data.audit import audit
from kospeech.data.prepare.arrays import stored_features
from kospeech.data.store.base import remove_arrays
from kospeech.data.store.speech import Store
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.formats.stores import source_key
from kospeech.translation.store import PairStore
from tests.support import ROOT, Run, contents

FRONT_END = LogMel(LogMel.Settings(mels=16))
KINDS = [(Store, "store"), (PairStore, "translation/store")]


@pytest.fixture(params=["v1", "a948b38"])
def old(request, tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures" / request.param, tmp_path / "old")


@pytest.mark.parametrize(("kind", "place"), KINDS)
def test_an_old_store_keeps_its_fingerprint_and_a_newer_one_is_explained(kind, place, old):
    header = json.loads((path := old / place / kind.HEADER).read_bytes())
    assert kind.open(old / place).fingerprint == header["fingerprint"]
    path.write_text(json.dumps(header | {"version": 3}))
    with pytest.raises(KospeechError, match=r"format version 3, and this kospeech reads up to 2\. Upgrade"):
        kind.open(old / place)


def test_a_run_resumes_on_an_old_store_and_changes_none_of_its_files(old):
    before = contents(old / "store")
    assert Run(old / "run", old / "store").train("train.max_updates=13").updates == 13
    assert contents(old / "store") == before


def test_an_old_store_gives_all_that_a_new_one_does(old):
    store = Store.open(old / "store")
    digests = store.digests(np.arange(len(store)))
    assert digests.tobytes().hex() == "".join(entry.digest for entry in store.entries())
    assert store.source_numbers(store.rows("train")).tolist() == [0] * 6
    assert [split["clips"] for split in audit(store, None).splits.values()] == [6, 1, 2]


def test_todays_features_are_those_that_an_old_store_holds(old):
    store = Store.open(old / "store")
    features = stored_features(store, FRONT_END)
    for row, entry in enumerate(store.entries()):
        clip = ROOT / "data/sample" / entry.audio.file.partition("/corpus/")[2]
        np.testing.assert_array_equal(
            FRONT_END.extract(read_audio(AudioLocator(str(clip)), store.audio)), features[row]
        )


def test_zeroed_features_of_an_old_store_are_noticed(old):
    (shard,) = old.glob("store/features-*/shard-*")
    shard.write_bytes(bytes(shard.stat().st_size))
    with pytest.raises(UnusableUtterance, match="damaged"):
        stored_features(Store.open(old / "store"), FRONT_END)[0]


def test_old_folders_of_arrays_are_known_for_ours(old):
    folders = [path for _, place in KINDS for path in (old / place).iterdir() if path.is_dir()]
    for folder in folders:
        remove_arrays(folder)
    assert [folder.exists() for folder in folders] == [False] * 3


def test_the_key_of_a_cache_is_that_of_the_release():
    origin = Store(ROOT / "tests/fixtures/a948b38/store").origin
    settings = origin.reading, None, origin.audio, origin.notation
    assert source_key(origin.sources, origin.signature, settings, origin.reader) == origin.key
