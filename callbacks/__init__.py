"""Stages, checkpoints, logs, results and pictures. Files go into the trainer's root folder."""

from .checkpoints import Checkpoints
from .dashboard import Dashboard
from .media import ReconstructionMedia, RetrievalMedia
from .metrics_file import MetricsFile
from .predictions import ClassPredictions, GridPredictions
from .progress_bar import StageProgressBar
from .results import Descriptors, Results
from .schedule import Stage
from .stages import Stages
from .training_log import TrainingLog

__all__ = [
    "Checkpoints",
    "ClassPredictions",
    "Dashboard",
    "Descriptors",
    "GridPredictions",
    "MetricsFile",
    "ReconstructionMedia",
    "Results",
    "RetrievalMedia",
    "Stage",
    "StageProgressBar",
    "Stages",
    "TrainingLog",
]
