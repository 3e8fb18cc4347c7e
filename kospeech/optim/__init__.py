"""Optimizers and their schedules."""

from kospeech.optim.muon import Muon
from kospeech.optim.optimizers import OPTIMIZERS, OptimizerSection
from kospeech.optim.schedules import SCHEDULES, Schedule, ScheduleSection

__all__ = ["OPTIMIZERS", "SCHEDULES", "Muon", "OptimizerSection", "Schedule", "ScheduleSection"]
