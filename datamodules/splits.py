"""The names of a split's parts, and draws of those that a data set does not set apart itself."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from hashlib import sha256

from .records import SPLITS, Shape, Split

# A shape needs another of its class to retrieve.
FEWEST_HELD_OUT = 2
# These name a part wherever they stand.
PLAIN_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
PART_NAME = re.compile(
    r"(\d+[ ._-]*)?((?P<train>train(ing)?)|(?P<val>val(id(ation|ate)?)?|dev)|(?P<test>test(ing|s)?)"
    r"|(?P<holdout>h[oe]ld[ _-]?out)|(?P<eval>eval(uation)?))([ _-]?(set|data|split))?",
    re.IGNORECASE,
)


def split_names(names: Iterable[str]) -> dict[str, Split]:
    """The part that each of these names stands for beside the others, if that is clear."""
    matches = {name: match for name in names if (match := PART_NAME.fullmatch(name))}
    kinds = {name: next(k for k, v in m.groupdict().items() if v) for name, m in matches.items()}
    parts: dict[str, Split] = {part: part for part in SPLITS if part in kinds.values()}
    vague: dict[str, list[Split]] = {"holdout": ["test"], "eval": ["test", "val"]}
    for kind, choices in vague.items():
        free = [part for part in choices if part not in parts.values()]
        if free and kind in kinds.values():
            parts[kind] = free[0]
    return {name: parts[kind] for name, kind in kinds.items() if kind in parts}


def make_splits(
    shapes: list[Shape],
    digests: Mapping[str, bytes],
    test_fraction: float,
    val_fraction: float,
    seed: int,
) -> dict[Split, list[Shape]]:
    """Takes a test part, then a validation part, from the training shapes where there is none.

    Each class is drawn from by `digests`, so shapes with one digest stay together.
    """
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
        most = size if fraction == 1 else size - 1
        count = min(max(round(fraction * size), min(FEWEST_HELD_OUT, size // 2)), most)
        held.update(sorted(members, key=lambda digest: sha256(salt + digest).digest())[:count])
    return held
