"""The two tasks, as LightningModules."""

from ..callbacks.schedule import Stage
from .mgnet import MGNet
from .mvcnn import MVCNN
from .staged import StagedModule

TASKS: dict[str, type[StagedModule]] = {task.__name__: task for task in (MGNet, MVCNN)}

__all__ = ["MVCNN", "TASKS", "MGNet", "Stage", "StagedModule"]
