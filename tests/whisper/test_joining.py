"""Short clips joined into long ones, with Whisper's timestamps."""

import numpy as np
import pytest
import torch

from kospeech import KospeechError
from kospeech.tasks import SpeechTask, model_input

JOINED = "augment.join={share: 0.7, max_seconds: 8, timed: 0.5}"


@pytest.mark.parametrize("more", [(), ("augment.telephone=0.5",)])
def test_every_clip_is_used_once_beside_its_own_speaker_and_the_plan_holds(new_run, more):
    task = SpeechTask.set_up(new_run(JOINED, *more).recipe(), 1)
    rows, store = task.train_set.rows, task.store
    entries = {entry.id: entry for entry in map(store.entry, store.rows("train"))}
    groups = [[entries[clip] for clip in rows.id(row).split("+")] for row in range(len(rows))]
    assert [entry.id for group in groups for entry in group] == list(entries)
    assert {min(len(group), 2) for group in groups} == {1, 2}
    assert rows.source_lengths.max() <= 800
    for row, group in enumerate(groups):
        assert len({entry.speaker for entry in group}) == 1
        assert task.tokenizer.decode(rows.labels(row)) == " ".join(entry.text for entry in group)
    batch = model_input(task.train_set.fetch(np.arange(len(rows)), 1), task.front_end)
    assert batch.source_lengths.tolist() == task.train_set.lengths(1).source.tolist()
    assert task.card.longest_seconds > max(entry.duration for entry in entries.values())


def test_timed_rows_have_whispers_own_form_and_keep_their_speed(whisper_run):
    task = SpeechTask.set_up(whisper_run(JOINED).recipe(), 1)
    rows, tokenizer = task.train_set.rows, task.tokenizer
    timed = next(row for row in np.flatnonzero(rows.keeps_pace) if "+" in rows.id(row))
    untimed = np.flatnonzero(~rows.keeps_pace)[0]
    batch = task.train_set.fetch(np.array([timed, untimed]), 0)
    read = task.build_model().decoder.prompted(batch.targets, tokenizer)
    assert read[1, :4].tolist() == tokenizer.prompt
    assert read[0, :4].tolist() == [*tokenizer.prompt[:3], tokenizer.first_time]
    frames = 2 * (read[0][read[0] >= tokenizer.first_time] - tokenizer.first_time).view(-1, 2)
    lengths = {rows.clips.id(clip): length for clip, length in enumerate(rows.clips.source_lengths)}
    np.testing.assert_allclose(
        frames.diff()[:, 0], [lengths[clip] for clip in rows.id(timed).split("+")], atol=2
    )
    assert abs(frames[-1, 1] - batch.augmentation.lengths[0]) <= 1
    assert torch.isfinite(task.loss(task.build_model(), batch).total)


def test_a_resume_cannot_join_otherwise(new_run):
    run = new_run("train.max_updates=1")
    run.train()
    with pytest.raises(KospeechError, match=r"augment\.join\.share: was 0"):
        run.train(JOINED, "train.max_updates=2")
