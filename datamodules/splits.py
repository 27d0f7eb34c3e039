"""The parts that a data set does not set apart itself: seeded, by class, copies kept together."""

from collections import defaultdict
from collections.abc import Mapping
from hashlib import sha256

from .records import SPLITS, Shape, Split

# A shape needs another of its class to retrieve.
FEWEST_HELD_OUT = 2


def make_splits(
    shapes: list[Shape],
    digests: Mapping[str, bytes],
    test_fraction: float,
    val_fraction: float,
    seed: int,
) -> dict[Split, list[Shape]]:
    """Takes a test part, then a validation part, from the training shapes where there is none."""
    splits = {name: [s for s in shapes if (s.split or "train") == name] for name in SPLITS}
    fractions: dict[Split, float] = {"test": test_fraction, "val": val_fraction}
    for name, fraction in fractions.items():
        if fraction and not splits[name]:
            held = _hold_out(splits["train"], digests, fraction, f"{name} {seed}".encode())
            splits[name] = [shape for shape in splits["train"] if digests[shape.id] in held]
            splits["train"] = [shape for shape in splits["train"] if digests[shape.id] not in held]
    return splits


def _hold_out(
    shapes: list[Shape], digests: Mapping[str, bytes], fraction: float, salt: bytes
) -> set[bytes]:
    """The digests of `fraction` of each class. Copies in several classes count for the last."""
    by_class = defaultdict(list)
    for digest, label in {digests[shape.id]: shape.label for shape in shapes}.items():
        by_class[label].append(digest)
    held = set()
    for members in by_class.values():
        size = len(members)
        count = min(max(round(fraction * size), min(FEWEST_HELD_OUT, size // 2)), size - 1)
        held.update(sorted(members, key=lambda digest: sha256(salt + digest).digest())[:count])
    return held
