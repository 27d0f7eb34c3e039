"""The machine's NVIDIA cards as their driver names them, and the build of torch that fits.

It needs only the standard library, as `make install` asks it before there is a torch.
"""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

TORCH_INDEX = "https://download.pytorch.org/whl"
PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA, DISPLAY_CLASS = "0x10de", "0x03"


class Card(NamedTuple):
    name: str
    driver: int
    capability: float


class Build(NamedTuple):
    """A CUDA build of torch, with the least driver and the compute capabilities that it serves."""

    name: str
    driver: int
    oldest: float
    newest: float


BUILDS = Build("cu130", 580, 7.5, float("inf")), Build("cu126", 525, 5.0, 9.0)


def cards_are_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")


def find_cards() -> list[Card]:
    """Those that the driver lets this process see. A number that it does not tell is 0."""
    # Old drivers know no compute_cap.
    lines = _ask("name,driver_version,compute_cap") or _ask("name,driver_version")
    cards = []
    for name, *rest in (line.split(",") for line in lines):
        driver, capability, *_ = *map(float, re.findall(r" (\d+\.\d+)", "".join(rest))), 0, 0
        cards.append(Card(name, int(driver), capability))
    return cards


def has_card_on_bus() -> bool:
    """Whether the machine holds a card, with or without a driver."""
    return any(
        vendor.read_text().strip() == NVIDIA
        and vendor.with_name("class").read_text().startswith(DISPLAY_CLASS)
        for vendor in PCI_DEVICES.glob("*/vendor")
    )


def builds_for(cards: list[Card]) -> list[Build]:
    """Those with kernels for all these cards, the newest first, whatever the driver."""
    known = [card.capability for card in cards if card.capability]
    return [each for each in BUILDS if all(each.oldest <= cc <= each.newest for cc in known)]


def fitting_build(cards: list[Card]) -> str | None:
    return next((each.name for each in builds_for(cards) if cards[0].driver >= each.driver), None)


def _ask(fields: str) -> list[str]:
    command = "nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"
    try:
        printed = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return []
    return printed.strip().splitlines()
