"""How many threads are worth starting."""

import os


def usable_cores() -> int:
    """Those of this process: a cluster's job may have few of its machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
