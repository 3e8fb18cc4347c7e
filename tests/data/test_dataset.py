import threading
import time

import numpy as np
import pytest
import torch

from kospeech.audio.augment.augmentation import AugmentSettings
from kospeech.data import PAD_TOKEN, BaseDataset, Loader, LoaderSettings
from kospeech.data.batches.loader import Packer
from kospeech.errors import KospeechError
from kospeech.tasks import SpeechTask
from kospeech.tensors import model_input


def make(count, folder=None, **options):
    """Utterance n has the label n, from one to seven times."""
    audio = [f"{folder}/clip_{n}.pcm" for n in range(count)]
    for n, path in enumerate(audio if folder else ()):
        np.random.default_rng(n).integers(-3000, 3000, 4000 + 500 * n, dtype="<i2").tofile(path)
    targets = {f"label_{n}": " ".join([str(n)] * (n * 5 % 7 + 1)) for n in range(count)}
    return BaseDataset(audio, [f"labels/label_{n}.txt" for n in range(count)], targets, **options)


def numbers(paths):
    return [int(path.rsplit("_", 1)[1].split(".")[0]) for path in paths]


def in_batches(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def test_sorting_puts_the_longest_targets_first():
    dataset = make(20)
    dataset.sort_by_length()
    lengths = [n * 5 % 7 + 1 for n in numbers(dataset.label_paths)]
    assert lengths == sorted(lengths, reverse=True)


@pytest.mark.parametrize("count", [1, 3, 4, 5, 40, 43])
@pytest.mark.parametrize("remain_drop", [False, True])
def test_shuffling_moves_whole_batches_and_keeps_the_remainder_last(count, remain_drop):
    dataset = make(count, batch_size=4)
    dataset.sort_by_length()
    before = in_batches(numbers(dataset.audio_paths), 4)
    whole, remainder = before[: count // 4], before[count // 4 :]
    audio, labels, flags = dataset.batch_shuffle(remain_drop=remain_drop)
    after = in_batches(numbers(audio), 4)
    assert numbers(audio) == numbers(labels)
    assert len(flags) == len(audio) == len(dataset)
    assert sorted(after[: count // 4]) == sorted(whole)
    assert after[count // 4 :] == ([] if remain_drop else remainder)
    assert count < 40 or after[: count // 4] != whole


def test_everything_is_augmented_by_default_and_a_ratio_appends_flagged_copies():
    assert make(3).augment_flags == [True] * 3
    dataset = make(10, augment_ratio=0.3, batch_size=4)
    assert dataset.augment_flags == [False] * 10 + [True] * 3
    before = sorted(zip(dataset.audio_paths, dataset.label_paths, dataset.augment_flags, strict=True))
    dataset.sort_by_length()
    assert sorted(zip(*dataset.batch_shuffle(), strict=True)) == before


@pytest.mark.parametrize(
    ("labels", "targets", "expected"),
    [
        ([], {}, "1 audio_paths but 0"),
        (["x.txt"], {}, "no key 'x'"),
        (["x.txt"], {"x": "1 가"}, "should be ids"),
    ],
)
def test_lists_that_do_not_fit_together_are_refused(labels, targets, expected):
    with pytest.raises(KospeechError, match=expected):
        BaseDataset(["a.pcm"], labels, targets)


def test_targets_are_padded_with_the_pad_token(tmp_path):
    batch = make(2, tmp_path).fetch(np.array([0, 1]), 0)
    assert batch.targets.tolist() == [[0] + [PAD_TOKEN] * 5, [1] * 6]
    assert batch.source_lengths.tolist() == [26, 29]


def test_masks_are_fresh_each_epoch_and_spare_unflagged_rows(tmp_path):
    dataset = make(4, tmp_path, augment_ratio=1.0)
    first, again, second = (
        dataset.fetch(np.arange(8), epoch).augmentation.hidden_bands for epoch in (0, 0, 1)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, second)
    assert not first[:4].any()


def test_the_plan_sees_the_lengths_that_speed_perturbation_gives(tmp_path):
    dataset = make(9, tmp_path, augment=AugmentSettings(speed=0.2))
    batch = dataset.fetch(np.arange(9), 3)
    assert (
        batch.augmentation.lengths.tolist()
        == dataset.lengths(3).source.tolist()
        != batch.source_lengths.tolist()
    )


def test_batches_do_not_depend_on_the_worker_count(tmp_path):
    dataset = make(23, tmp_path, batch_size=3, augment=AugmentSettings(speed=0.1))

    def load(workers):
        batches = Loader(dataset, LoaderSettings(workers=workers)).load(dataset.batches(), epoch=2)
        return [
            (b.ids, b.source.tolist(), [t.tolist() for t in vars(b.augmentation).values()]) for b in batches
        ]

    assert load(0) == load(1) == load(5)


def test_a_clip_that_has_gone_bad_is_left_out_and_named(tmp_path):
    dataset = make(2, tmp_path)
    (tmp_path / "clip_0.pcm").unlink()
    batch = dataset.fetch(np.arange(2), 0)
    assert (batch.ids, list(batch.skipped)) == (["clip_1"], ["clip_0"])
    assert len(dataset.fetch(np.arange(1), 0)) == 0


class Fetching:
    def __init__(self, fetch):
        self.fetch = fetch


def workers_alive():
    return [thread for thread in threading.enumerate() if thread.name == "kospeech-worker"]


def test_a_worker_s_error_arrives_in_its_batch_s_place_and_stops_the_threads():
    batches = Loader(Fetching(lambda rows, epoch: 1 / (2 - rows))).load(range(100))
    assert [next(batches), next(batches)] == [0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert workers_alive() == []


def test_prefetching_is_bounded():
    fetched = []
    batches = Loader(Fetching(lambda rows, epoch: fetched.append(rows)), LoaderSettings(prefetch=4)).load(
        range(100)
    )
    next(batches)
    time.sleep(0.1)
    batches.close()
    assert len(fetched) <= 5


def test_a_read_that_never_returns_ends_in_an_error():
    loader = Loader(Fetching(lambda rows, epoch: time.sleep(0.5)), LoaderSettings(timeout_seconds=0.05))
    with pytest.raises(KospeechError, match=r"loader\.timeout_seconds"):
        list(loader.load([0]))


def test_indexing_follows_the_current_order_and_names_a_clip_that_is_missing(tmp_path):
    dataset = make(5, tmp_path)
    assert (dataset[0].id, dataset[0].source.shape, dataset[0].targets.tolist()) == ("clip_0", (26, 80), [0])
    dataset.sort_by_length()
    assert numbers(example.id for example in dataset) == numbers(dataset.audio_paths)
    (tmp_path / "clip_4.pcm").unlink()
    with pytest.raises(KospeechError, match="missing audio: clip_4"):
        dataset[0]


@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "multiprocessing_context": "spawn"}])
def test_torch_s_data_loader_gives_the_batches_that_ours_does(options, tmp_path):
    dataset = make(7, tmp_path, batch_size=3, augment=AugmentSettings(speed=0.1))
    dataset.set_epoch(2)
    theirs = list(torch.utils.data.DataLoader(dataset, 3, collate_fn=dataset.collate, **options))
    assert theirs[0].targets[0].tolist() == [0, *[2039] * 5]
    for one, ours in zip(theirs, Loader(dataset).load(dataset.batches(), epoch=2), strict=True):
        inputs = (model_input(batch, dataset.rows.front_end).source for batch in (one, ours))
        assert one.ids == ours.ids
        assert torch.equal(*inputs)


def test_reading_a_batch_at_once_gives_what_reading_row_by_row_does(new_run):
    dataset = SpeechTask.set_up(new_run("dataset.augment_ratio=0.5").recipe(), 1).train_set
    dataset.set_epoch(3)
    rows = [30, 2, 17, 26, 0]
    fetched, collated = dataset.fetch(np.array(rows), 3), dataset.collate([dataset[row] for row in rows])
    assert fetched.ids == collated.ids
    for name in ("source", "source_lengths", "targets", "target_lengths"):
        torch.testing.assert_close(getattr(fetched, name), getattr(collated, name), atol=0, rtol=0)
    torch.testing.assert_close(vars(fetched.augmentation), vars(collated.augmentation), atol=0, rtol=0)


def test_a_thread_packs_every_batch_into_the_same_buffer(new_run):
    dataset, pack = SpeechTask.set_up(new_run().recipe(), 1).train_set, Packer(pinned=False)
    large, _ = pack(dataset.fetch(np.arange(9), 0))
    small, sizes = pack(batch := dataset.fetch(np.arange(3), 0))
    assert small.data_ptr() == large.data_ptr()
    assert bytes(small[sizes[0] :][: batch.targets.nbytes].numpy()) == batch.targets.numpy().tobytes()
