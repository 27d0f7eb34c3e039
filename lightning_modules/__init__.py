"""The two tasks, apart and together, as LightningModules."""

from ..callbacks.schedule import Stage
from .mgnet import MGNet
from .multi_task import MultiTask
from .mvcnn import MVCNN
from .task import TaskModule

TASKS: dict[str, type[TaskModule]] = {task.__name__: task for task in (MGNet, MVCNN, MultiTask)}

__all__ = ["MVCNN", "TASKS", "MGNet", "MultiTask", "Stage", "TaskModule"]
