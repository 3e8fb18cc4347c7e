"""Training losses."""

from kospeech.criteria.criterion import CRITERIA, Criterion, CriterionSection, Loss
from kospeech.criteria.joint import JointCriterion

__all__ = ["CRITERIA", "Criterion", "CriterionSection", "JointCriterion", "Loss"]
