"""Clocks, and the rows that they fill."""

import multiprocessing
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LIGHTNING = Path(sys.executable).with_name("lightning")
BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
TINY = "SHAPELIGHT_TINY"


def sized(full: Any, tiny: Any) -> Any:
    """With $SHAPELIGHT_TINY, a benchmark only shows that it runs, and its times mean nothing."""
    return tiny if os.environ.get(TINY) else full


@dataclass(frozen=True)
class Setting:
    """meshes: CLASS/{train,test}/NAME.off, with z up. scratch: an empty folder."""

    meshes: Path
    scratch: Path
    device: str
    compiled: bool

    def some(self, count: int, split: str = "*") -> list[Path]:
        """Meshes spread over the classes."""
        paths = sorted(self.meshes.glob(f"*/{split}/*.off"))
        count = min(count, len(paths))
        return [paths[place * len(paths) // count] for place in range(count)]

    def subset(self, train: int, test: int, copies: int = 1) -> Path:
        root = self.scratch / f"meshes-{train}-{test}-{copies}"
        if not root.exists():
            for path in self.some(train, "train") + self.some(test, "test"):
                folder = root / path.parent.relative_to(self.meshes)
                folder.mkdir(parents=True, exist_ok=True)
                for copy in range(copies):
                    # Not links: the cache does the work for those only once.
                    shutil.copyfile(path, folder / f"{copy}-{path.name}")
        return root


@dataclass(frozen=True)
class Row:
    """Times are in seconds."""

    work: str
    ours: float
    baseline: float | None = None
    target: str = ""
    note: str = ""

    def __str__(self) -> str:
        beside = (
            f"{_time(self.baseline)} | {self.baseline / self.ours:.1f}x" if self.baseline else " | "
        )
        return f"| {self.work} | {_time(self.ours)} | {beside} | {self.target} | {self.note} |"


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def best_of(repeats: int, work: Callable[[], object]) -> float:
    """The shortest of several runs, after one that warms up."""
    times = []
    for _ in range(sized(repeats, 1) + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def command(*arguments: object) -> tuple[float, str]:
    """A program's seconds from start to exit, and its peak memory."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen([str(each) for each in arguments], stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        if status:
            output.seek(0)
            raise RuntimeError(output.read())
    return seconds, peak_memory(usage)


def in_new_process(work: Callable[..., Any], *arguments: object) -> Any:
    """So that neither side inherits the other's allocator, threads or memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def peak_gb(usage: resource.struct_rusage | None = None) -> float:
    """That of this process, unless `usage` is another's."""
    return (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss * BYTES_PER_RSS_UNIT / 1e9


def peak_memory(usage: resource.struct_rusage | None = None) -> str:
    return f"peak {peak_gb(usage):.2f} GB"
