"""Where a run stands. With the weights and the optimizer's state, this is all that a resume needs."""

from dataclasses import dataclass, field
from typing import Any

from kospeech.training.recipe import TrainSettings


@dataclass
class RunState:
    """It holds no random state: every draw comes from the seed, the epoch and a place in the plan."""

    update: int = 0
    epoch: int = 0
    cursor: int = 0
    """How many places of this epoch's plan are done: batches, or with `train.update_seconds`, updates."""
    batches: int = 1
    """The places in this epoch's plan."""
    planned_with: dict[str, Any] = field(default_factory=dict)
    """The batching settings and the size of an update that this epoch began with, for the cursor."""
    fitted_seconds: float | None = None
    """What `batching.max_seconds=auto` found."""
    seconds: float = 0.0
    failures: int = 0
    """Updates skipped in a row."""
    evaluation_due: bool = False
    evaluated_at: int = 0
    scores: dict[int, float] = field(default_factory=dict)
    """The dev metric by update, negated if higher is better."""
    start_score: float | None = None
    """The same, for the trained weights that the run started from."""
    best_output: dict[str, str] = field(default_factory=dict)
    start_output: dict[str, str] = field(default_factory=dict)
    """What the best update and those weights wrote for each dev row, for a paired test."""
    unmixed_at: int | None = None
    """The update whose weights were better on dev with no `train.start_share`."""
    unread_dev: list[str] = field(default_factory=list)
    """The dev rows that could not be read at some time. No score includes them, so all can be compared."""
    started_from: str | None = None
    """What `train.init_from` named when the run began."""
    window: dict[str, float] = field(default_factory=dict)
    """Sums since the last line of the log."""
    log_sizes: dict[str, int] = field(default_factory=dict)
    """The bytes in each log file, to which a resume cuts them back."""

    @property
    def best_score(self) -> float | None:
        return min(self.scores.values(), default=None)

    @property
    def start_leads(self) -> bool:
        """Whether the run started from trained weights, and has not yet beaten them."""
        return self.start_score is not None and all(self.start_score <= one for one in self.scores.values())

    def add_score(self, update: int, score: float, output: dict[str, str]) -> None:
        self.scores[update] = score
        if self.start_output and self.best_updates()[0] == update:
            self.best_output = output

    def best_updates(self) -> list[int]:
        """Best first. Of two with the same score, the later has learnt more."""
        return sorted(self.scores, key=lambda update: (self.scores[update], -update))

    def progress(self, train: TrainSettings, ahead: int = 0) -> float:
        """The share of the budget that is used: now, or halfway through an update of `ahead` places."""
        updates = self.update + (0.5 if ahead else 0)
        used = updates, self.epoch + (self.cursor + ahead / 2) / self.batches, self.seconds / 60
        budgets = train.max_updates, train.max_epochs, train.max_minutes
        return max(amount / budget for amount, budget in zip(used, budgets, strict=True) if budget)

    def finished(self, train: TrainSettings) -> bool:
        return self.progress(train) >= 1 or self.out_of_patience(train)

    def out_of_patience(self, train: TrainSettings) -> bool:
        scores = list(self.scores.values())
        return bool(
            train.patience and scores and len(scores) - 1 - scores.index(min(scores)) >= train.patience
        )
