"""Progress bars and notices. They go to standard error, so that results can be piped."""

import sys
from collections.abc import Iterable
from functools import cache
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def notice(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@cache
def notice_once(message: str) -> None:
    """For what is said of a file, which one command may read several times."""
    notice(message)


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    return track(items, description, total=total, console=Console(stderr=True))
