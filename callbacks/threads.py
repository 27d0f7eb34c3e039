"""Trains with fewer threads while other programs hold the cores."""

import math
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer

from ..support.progress import notice

SPELL_SECONDS = 0.3
CROWDED = 0.4  # So many of our threads wait for a core, on average.
WORTH_IT = 0.8  # Fewer threads must bring a step's time down to this share.
SEARCH_SHARE = 0.03  # Of the run's time, at most.


class SharedCores(Callback):
    """Each operation waits for its slowest thread, so one without a core holds up all the others.

    Once that happens, this halves the threads for as long as steps get quicker, and later starts
    again from all of them. With the cores to itself it changes nothing.
    """

    _best_step: float
    _spent: float
    _settled_until: float

    def __init__(self) -> None:
        self.most = torch.get_num_threads()
        self._told = False
        self._begin_search()

    def on_train_start(self, *_: Any) -> None:
        self._begin_search()  # Building the cache may have kept more threads busy than cores.

    def on_train_batch_start(self, *_: Any) -> None:
        self._step_start = time.perf_counter()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        now, threads = time.perf_counter(), torch.get_num_threads()
        if self._settled_until:
            if now > self._settled_until:
                self._begin_search()
            return
        self._steps.append(now - self._step_start)
        if sum(self._steps) < SPELL_SECONDS or len(self._steps) < 2:
            return
        step = sum(self._steps[1:]) / len(self._steps[1:])  # The first compiles kernels.
        waiting = (seconds_waited() - self._waited) / (now - self._spell_start)
        if threads == self.most and waiting < CROWDED:
            self._begin_search()
            return
        self._spent += sum(self._steps)
        is_better = step < WORTH_IT * self._best_step
        if is_better:
            self._best, self._best_step = threads, step
        if is_better and threads > 1:
            self._tell()
            self._begin_spell(threads // 2)
        else:
            self._begin_spell(self._best)
            self._settled_until = now + self._spent / SEARCH_SHARE

    def teardown(self, *_: Any, **__: Any) -> None:
        self._begin_search()  # Hands all threads back.

    def _begin_search(self) -> None:
        self._best, self._best_step = self.most, math.inf
        self._spent = self._settled_until = 0.0
        self._begin_spell(self.most)

    def _begin_spell(self, threads: int) -> None:
        if threads != torch.get_num_threads():
            torch.set_num_threads(threads)
        self._steps: list[float] = []
        self._spell_start, self._waited = time.perf_counter(), seconds_waited()

    def _tell(self) -> None:
        if not self._told:
            notice(
                "Other programs hold the cores, so this fit takes fewer threads where that is "
                "quicker, which changes its rounding. --trainer.deterministic true keeps them all."
            )
        self._told = True


def seconds_waited() -> float:
    """How long this process's threads have been ready but without a core. Only Linux tells."""
    nanoseconds = 0
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):  # The thread has ended.
            nanoseconds += int(path.read_text().split()[1])
    return nanoseconds / 1e9
