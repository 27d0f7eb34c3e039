"""Stages, checkpoints, logs, results and pictures. Files go into the trainer's root folder.

Their `module` is a ShapeModule.
"""

from .checkpoints import Checkpoints
from .dashboard import Dashboard
from .learning_rates import LearningRates
from .metrics_file import MetricsFile
from .predictions import Predictions
from .progress_bar import StageProgressBar
from .results import Pictures, Results
from .stages import Stages
from .stopping import StageStopping
from .training_log import TrainingLog

__all__ = [
    "Checkpoints",
    "Dashboard",
    "LearningRates",
    "MetricsFile",
    "Pictures",
    "Predictions",
    "Results",
    "StageProgressBar",
    "StageStopping",
    "Stages",
    "TrainingLog",
]
