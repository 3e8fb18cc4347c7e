"""Tasks, which tie a dataset, a model, a criterion and a metric together."""

from kospeech.tasks.recognition import model_input
from kospeech.tasks.speech import SpeechTask
from kospeech.tasks.task import TASKS, Evaluation, Task
from kospeech.tasks.translation import TranslationTask

__all__ = ["TASKS", "Evaluation", "SpeechTask", "Task", "TranslationTask", "model_input"]
