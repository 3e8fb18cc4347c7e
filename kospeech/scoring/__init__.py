"""Error rates under the published rules, with their uncertainty. Nothing here imports torch."""

from kospeech.scoring.comparison import Comparison, compare
from kospeech.scoring.rules import DEFAULT_RULE, RULES, Rule, get_rule
from kospeech.scoring.totals import Score, score
from kospeech.scoring.utterance import UtteranceScore

__all__ = [
    "DEFAULT_RULE",
    "RULES",
    "Comparison",
    "Rule",
    "Score",
    "UtteranceScore",
    "compare",
    "get_rule",
    "score",
]
