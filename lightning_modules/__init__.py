"""ShapeModule, which trains a ShapeNetwork in stages, and its presets."""

from .evaluator import Evaluator
from .module import ShapeModule
from .presets import MVCNN, PRESETS, MGNet, MultiTask
from .stages import Stage

__all__ = ["MVCNN", "PRESETS", "Evaluator", "MGNet", "MultiTask", "ShapeModule", "Stage"]
