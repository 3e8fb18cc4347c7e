"""The checkpoints in a run's folder: saving, pruning, and choosing the one to resume from."""

import re
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from kospeech.console import warn
from kospeech.errors import KospeechError
from kospeech.files.locking import locked
from kospeech.files.outputs import OutputGuard
from kospeech.files.writing import PARTIAL_SUFFIX, add_name, write_text
from kospeech.formats.checkpoints import Checkpoint, load_checkpoint, peek_checkpoint
from kospeech.formats.torch_files import DamagedFile
from kospeech.training.recipe import Recipe, TrainSettings
from kospeech.training.run.logs import METRICS, SKIPPED
from kospeech.training.run.state import RunState

RESOLVED_CONFIG = "resolved_config.yaml"
PIECES = "batch_pieces_"

_NAME = r"checkpoint_(?:[0-9]+|last|best)\.pt"
_PARTIAL = re.compile(rf"(?:{_NAME}|\.{_NAME}\.kospeech){re.escape(PARTIAL_SUFFIX)}")


def is_run_checkpoint(path: Path) -> bool:
    """Whether a run could resume from `path`, or would take a file of that name for its own."""
    if re.fullmatch(_NAME, path.name) and path.with_name(METRICS).exists():
        return True
    return path.is_file() and bool(_training(path))


class RunFolder:
    """Each save is `checkpoint_UPDATE.pt`. The last and the best are further names for one of those."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.last, self.best = path / "checkpoint_last.pt", path / "checkpoint_best.pt"
        self._unsaved = path / ".unsaved"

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
        self._unsaved.unlink(missing_ok=True)

    def save_start(self, checkpoint: Checkpoint) -> None:
        """The model that the run starts from is its best, until an update beats it."""
        _make_way(self.best)
        checkpoint.save(self.best)

    @property
    def holds_start(self) -> bool:
        return _is_start(self.best)

    def ask_for_pieces(self, pieces: int) -> None:
        """For the next start. Any rank may ask, and several at once, so the request is only a file's name."""
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / f"{PIECES}{pieces}").touch()

    def pieces(self) -> int:
        """How many parts each batch is to be run in."""
        names = (re.fullmatch(rf"{PIECES}([1-9][0-9]*)", path.name) for path in self.path.glob(f"{PIECES}*"))
        return max((int(name[1]) for name in names if name), default=1)

    def write_config(self, recipe: Recipe) -> None:
        write_text(
            self.path / RESOLVED_CONFIG, yaml.safe_dump(recipe.plain(), allow_unicode=True, sort_keys=False)
        )

    def name_last_and_best(self, state: RunState, displace: bool = True) -> None:
        """Another file that has one of the names is set aside, or left as it is if not to `displace`."""
        numbered, ranked = self.numbered(), state.best_updates()
        for name, update in ((self.best, ranked[0] if ranked else state.update), (self.last, state.update)):
            if update in numbered and not (state.start_leads and _is_start(name)):
                _point(name, numbered[update], displace)
        if not self.best.exists() and (remaining := [update for update in ranked if update in numbered]):
            add_name(numbered[remaining[0]], self.best)

    def tidy(self, state: RunState, train: TrainSettings) -> None:
        """Point the last and the best at their files, and only then delete what is no longer kept."""
        self.name_last_and_best(state)
        identity = _training(self.last).get("identity")
        own = {
            update: path
            for update, path in self.numbered().items()
            if (saved := _training(path))
            and (saved["identity"], saved["state"]["update"]) == (identity, update)
        }
        for update in own.keys() - {*list(own)[: train.keep_last], *state.best_updates()[: train.keep_best]}:
            own[update].unlink()
        for path in self.path.iterdir():
            if _PARTIAL.fullmatch(path.name):
                path.unlink()

    def newest(self) -> Checkpoint | None:
        """The newest checkpoint that is whole. Damaged ones are renamed, and never deleted."""
        damaged: dict[Path, DamagedFile] = {}
        newest = _open(self.last, damaged)
        # A save that was killed may have written its numbered file, and not yet named it the last.
        for update, path in self.numbered().items():
            if newest is None or update > _update(newest):
                newest = _open(path, damaged) or newest
        if (damaged or newest is None) and not self.holds_start:
            best = _open(self.best, damaged)
            newest = max(filter(None, (newest, best)), key=_update, default=None)
        for path, problem in damaged.items():
            if newest is None:
                raise KospeechError(
                    f"{problem} There is no earlier checkpoint to fall back to. Restore one, or start "
                    "again in another run.dir."
                )
            warn(f"{problem} Falling back to the checkpoint of update {_update(newest):,}.")
            _set_aside(path, "damaged")
        return newest

    def start_afresh(self, overwrite: bool) -> None:
        """Refuse a folder whose log is neither of a run that can resume, nor of one that never saved."""
        log = self.path / METRICS
        if log.exists() and not self._unsaved.exists():
            raise KospeechError(f"{log} is there, but no checkpoint. Delete it, or choose another run.dir.")
        guard = OutputGuard(overwrite)
        guard.claim(self.path / RESOLVED_CONFIG, "a config", is_ours=self._unsaved.exists())
        guard.claim(self.path / SKIPPED, "a list of skipped clips", is_ours=self._unsaved.exists())
        write_text(self._unsaved, "")
        if self.holds_start:  # It is that of an attempt which never saved.
            self.best.unlink()


def _training(path: Path) -> dict[str, Any]:
    return ((found := peek_checkpoint(path)) and found.training) or {}


def _open(path: Path, damaged: dict[Path, DamagedFile]) -> Checkpoint | None:
    if not path.exists():
        return None
    try:
        checkpoint = load_checkpoint(path)
    except DamagedFile as problem:
        damaged[path] = problem
        return None
    if checkpoint.training is None:
        raise KospeechError(f"{path} holds weights only. Use it as train.init_from, in another run.dir.")
    return checkpoint


def _update(checkpoint: Checkpoint) -> int:
    assert checkpoint.training is not None
    return checkpoint.training["state"]["update"]


def _is_start(path: Path) -> bool:
    return bool((found := peek_checkpoint(path)) and found.is_start)


def _is_foreign(path: Path) -> bool:
    return path.exists() and not (_training(path) or _is_start(path))


def _make_way(name: Path) -> None:
    if _is_foreign(name):
        warn(f"{name} is not a checkpoint of this run, so it is now {_set_aside(name, 'kept').name}.")


def _point(name: Path, file: Path, displace: bool) -> None:
    if not (name.exists() and name.samefile(file)) and (displace or not _is_foreign(name)):
        _make_way(name)
        add_name(file, name)


def _set_aside(path: Path, ending: str) -> Path:
    names = (path.with_suffix(f".{ending}{f'-{number}' if number > 1 else ''}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))
