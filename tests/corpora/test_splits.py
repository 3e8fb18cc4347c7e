import pytest

from kospeech.corpora.splits import split_of_cell, split_of_folder


@pytest.mark.parametrize(
    ("folder", "split"),
    [
        ("zeroth/train_data_01/003/104", "train"),
        ("libri/test-clean/19", "test_clean"),
        ("libri/dev-other/19", "dev"),
        ("hub/2.Validation/원천데이터", "dev"),
        ("hub/VL_방송", "dev"),
        ("hub/TS1", "train"),
        ("kspon/KsponSpeech_eval/eval_other", "eval_other"),
        ("test/train", "train"),
        ("test/speaker", "test"),
        ("corpus/test_drive/TSUNAMI", None),
    ],
)
def test_a_folder_gives_a_split_only_when_it_is_named_for_one(folder, split):
    assert split_of_folder(folder) == split


@pytest.mark.parametrize(
    ("cell", "split"), [("Valid", "dev"), ("학습", "train"), ("test noisy", "test_noisy"), ("", None)]
)
def test_a_cell_gives_a_known_split_or_a_test_split_of_its_own_name(cell, split):
    assert split_of_cell(cell) == split
