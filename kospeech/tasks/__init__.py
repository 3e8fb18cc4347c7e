"""Tasks, which tie a dataset, a model, a criterion and a metric together."""

from kospeech.tasks.speech import SpeechTask
from kospeech.tasks.task import TASKS, Evaluation, Task
from kospeech.tensors import model_input

TASKS.lazy("translation", "kospeech.translation")

__all__ = ["TASKS", "Evaluation", "SpeechTask", "Task", "model_input"]
