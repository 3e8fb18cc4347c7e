"""Error rates under the published rules, with their uncertainty. Nothing here imports torch."""

from kospeech.scoring.comparison import compare
from kospeech.scoring.rules import DEFAULT_RULE, RULES, Rule, get_rule
from kospeech.scoring.totals import Score, UtteranceScore, score

__all__ = ["DEFAULT_RULE", "RULES", "Rule", "Score", "UtteranceScore", "compare", "get_rule", "score"]
