"""The checkpoints in a run's folder: saving, pruning, and choosing the one to resume from."""

import os
import re
import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from kospeech.checkpoint import Checkpoint, DamagedFile, load_checkpoint
from kospeech.console import warn
from kospeech.errors import KospeechError
from kospeech.files.locking import locked
from kospeech.files.writing import PARTIAL_SUFFIX, atomic_write
from kospeech.training.recipe import TrainSettings
from kospeech.training.state import RunState


class RunFolder:
    """Each save is `checkpoint_UPDATE.pt`. The last and the best are further names for one of those."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.last, self.best = path / "checkpoint_last.pt", path / "checkpoint_best.pt"

    def locked(self) -> AbstractContextManager[None]:
        def refuse() -> None:
            raise KospeechError(
                f"Another trainer is running in {self.path}. Stop it, or choose another run.dir."
            )

        return locked(self.path, refuse)

    def numbered(self) -> dict[int, Path]:
        """By update, newest first."""
        matches = (re.fullmatch(r"checkpoint_([0-9]+)\.pt", path.name) for path in self.path.glob("*.pt"))
        return dict(
            sorted(((int(match[1]), self.path / match[0]) for match in matches if match), reverse=True)
        )

    def save(self, checkpoint: Checkpoint, state: RunState, train: TrainSettings) -> None:
        checkpoint.save(self.path / f"checkpoint_{state.update}.pt")
        self.tidy(state, train)

    def tidy(self, state: RunState, train: TrainSettings) -> None:
        """Point the last and the best at their files, and only then delete what is no longer kept."""
        numbered, ranked = self.numbered(), state.best_updates()
        for name, update in ((self.best, ranked[0] if ranked else state.update), (self.last, state.update)):
            if update in numbered:
                _add_name(numbered[update], name)
        kept = {*list(numbered)[: train.keep_last], *ranked[: train.keep_best]}
        for path in [
            *(numbered[update] for update in numbered.keys() - kept),
            *self.path.glob(f"*{PARTIAL_SUFFIX}"),
        ]:
            path.unlink()

    def newest(self) -> Checkpoint | None:
        """The newest checkpoint that is whole. Damaged ones before it are renamed, and never deleted."""
        newest, damaged = None, []
        # A save that was killed may have written its numbered file, and not yet named it the last.
        for update, path in [(None, self.last), *self.numbered().items(), (0, self.best)]:
            if not path.exists() or (newest and (update or 0) <= _update(newest)):
                continue
            try:
                newest = load_checkpoint(path)
            except DamagedFile as error:
                damaged.append((path, error))
                continue
            if newest.training is None:
                raise KospeechError(
                    f"{path} holds weights only. Use it as train.init_from, in another run.dir."
                )
        if damaged and newest is None:
            raise KospeechError(
                f"{damaged[0][1]} There is no earlier checkpoint to fall back to. Restore one, or start "
                "again in another run.dir."
            )
        for path, problem in damaged:
            assert newest is not None
            warn(f"{problem} Falling back to the checkpoint of update {_update(newest):,}.")
            path.replace(path.with_suffix(".damaged"))
        return newest


def _update(checkpoint: Checkpoint) -> int:
    assert checkpoint.training is not None
    return checkpoint.training["state"]["update"]


def _add_name(file: Path, name: Path) -> None:
    if name.exists() and name.samefile(file):
        return
    partial = name.with_name(name.name + PARTIAL_SUFFIX)
    try:
        partial.unlink(missing_ok=True)
        os.link(file, partial)
        partial.replace(name)
    except OSError:  # Some disks, such as Google Drive, have no hard links.
        with file.open("rb") as source, atomic_write(name) as copy:
            shutil.copyfileobj(source, copy)
