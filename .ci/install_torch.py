"""Puts the chosen build of torch into this Python's environment, for `make install TORCH=BUILD`.

auto    the build that fits the cards; without a card or a cluster the CPU's, if it can be had
pypi    whatever pip's own index has: on Linux, the build for the newest CUDA
others  a folder of PyTorch's index, or of its mirror $TORCH_INDEX: cpu, cu126, cu130, ...
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path
from urllib.request import urlopen

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from support import cards  # noqa: E402

INDEX = os.environ.get("TORCH_INDEX", cards.TORCH_INDEX)
# A cluster's login node has no card, but its jobs have.
SCHEDULERS = ("sbatch", "qsub", "bsub")
SECONDS_TO_ANSWER = 5


def installed_build() -> str | None:
    try:
        return metadata.version("torch").partition("+")[2] or "pypi"
    except metadata.PackageNotFoundError:
        return None


def fitting_build() -> str:
    if found := cards.find_cards():
        build = cards.fitting_build(found)
        return "pypi" if build in (None, cards.BUILDS[0].name) else build
    may_have_cards = cards.has_card_on_bus() or any(map(shutil.which, SCHEDULERS))
    return "pypi" if may_have_cards or sys.platform != "linux" else "cpu"


def answers(build: str) -> bool:
    """pip would try for minutes where a firewall drops its requests."""
    try:
        with urlopen(f"{INDEX}/{build}/torch/", timeout=SECONDS_TO_ANSWER):
            return True
    except OSError:
        return False


def install(build: str) -> bool:
    """pip removes an installed build only once it has downloaded the new one."""
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    packages = [each for each in needed if re.match(r"torch(vision)?\b", each)]
    index = [] if build == "pypi" else ["--index-url", f"{INDEX}/{build}"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--force-reinstall"]
    return subprocess.run([*pip, *index, *packages]).returncode == 0


def main(chosen: str) -> None:
    """What is left to pip's own index comes with the other packages."""
    present = installed_build()
    if chosen == "auto":
        if present or (build := fitting_build()) == "pypi":
            return
        print(f"Installing torch's {build} build. `make install TORCH=BUILD` takes another.")
        if not (answers(build) and install(build)):
            print(f"{INDEX}/{build} cannot be had, so torch comes from pip's own index.")
    elif chosen != (present or "pypi") and not install(chosen):
        sys.exit(f"error: torch's {chosen} build cannot be had. Try TORCH=pypi, cpu or cu126.")


if __name__ == "__main__":
    main(sys.argv[1])
