"""What a run must say about its data, or refuse it for."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..models.batch import Needs
from ..support.errors import InputError
from .records import Collection, Shape, Split
from .splits import FEWEST_HELD_OUT

MOST_NAMED = 10
MOST_IN_AN_ERROR = 50
FEWEST_TO_TRAIN_ON = 2
# A larger share of empty shapes means a broken copy of a benchmark.
MOST_BLANK = 0.01
BLANK = "this shape is empty, or nearly so. Make it again, or remove it."

Copies = list[dict[str, Split]]  # For each shape that is on several sides, its files with theirs.


def check_needs(found: Collection, needs: Needs, random_poses: bool) -> None:
    holds = f"{found.root}: holds {found.source}"
    if needs.voxels and not any(shape.mesh or shape.grid for shape in found.shapes):
        raise InputError(
            f"{holds}, but this model also needs voxel grids. Use data that has the shapes' "
            "meshes or grids."
        )
    if random_poses and any(shape.pictures for shape in found.shapes):
        raise InputError(
            f"{holds}, which cannot be turned. Set random_poses to false, or use data that has "
            "only the shapes' meshes."
        )
    if needs.cameras and found.photos:
        raise InputError(f"{holds}, whose cameras are unknown. Train without the camera loss.")


def are_expected(found: Collection, failures: dict[str, str]) -> bool:
    """Whether the bad shapes are those of a benchmark as it is distributed."""
    blank = {key for key, cause in failures.items() if found.benchmark and cause.endswith(BLANK)}
    few = len(blank) <= max(MOST_NAMED, MOST_BLANK * len(found.shapes))
    return few and failures.keys() <= found.known_bad | blank


def bad_files(found: Collection, failures: dict[str, str], listing: Path, skip_bad: bool) -> str:
    """The notice of what is left out, unless that must stop the run."""
    count = f"{len(failures)} of {len(found.shapes)} shapes"
    if are_expected(found, failures):
        return f"Leaving out {count} that the data set lacks or has empty: {_some(list(failures))}"
    if skip_bad:
        return f"Skipping {count} with bad files, as listed in {listing}"
    closing = (
        f"All are listed in {listing}. Mend or remove them, or set skip_bad: true to leave "
        "them out. The work on the others is kept."
    )
    causes = list(failures.values())[:MOST_IN_AN_ERROR]
    raise InputError("\n".join([f"{count} have bad files:", *causes, closing]))


def unused_files(unused: Mapping[str, str]) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in unused.items():
        by_reason[reason].append(name)
    return [f"Not using {len(names)} ({why}): {_some(names)}" for why, names in by_reason.items()]


def copies_error(root: Path, copies: Copies) -> InputError:
    opening = (
        f"{root}: these shapes or groups ({len(copies)}) are on more than one side of the split:"
    )
    closing = (
        "Its metrics would be too good. Keep each on one side, or set allow_copies: true if this "
        "is meant. `lightning check` lists them all."
    )
    return InputError("\n".join([opening, *map(copy_line, copies[:MOST_IN_AN_ERROR]), closing]))


def copies_note(copies: Copies) -> str:
    return (
        f"The split stays as it is, with {len(copies)} of its shapes on more than one "
        "side. `lightning check` lists them."
    )


def learned_error(split: Split, ids: Sequence[str]) -> InputError:
    return InputError(
        f"The model has trained on {len(ids)} of this data's {split} shapes, so its metrics would "
        f"be too good: {_some(ids)}. Use the split settings and the files that it was trained with "
        "(its run's split.json lists them), or put only new shapes in `test` folders."
    )


def unknown_classes(names: Sequence[str]) -> str:
    return f"These classes are new to the model, so no accuracy counts them: {_some(names)}"


def copy_line(files: Mapping[str, Split]) -> str:
    return ", ".join(f"{file} ({split})" for file, split in files.items())


def small_classes(splits: Mapping[Split, list[Shape]], classes: Sequence[str]) -> list[str]:
    """Names the classes that a model cannot learn, or that the test cannot judge."""
    if not splits["train"]:
        return []
    train, test = (Counter(shape.label for shape in splits[name]) for name in ("train", "test"))
    unlearned = [name for label, name in enumerate(classes) if not train[label]]
    small = [
        f"{name} ({train[label]} train, {test[label]} test)"
        for label, name in enumerate(classes)
        if train[label]
        if train[label] < FEWEST_TO_TRAIN_ON or (test and test[label] < FEWEST_HELD_OUT)
    ]
    notes = {
        "These classes have no training shapes, so no model can learn them": unlearned,
        "These classes have too few shapes to train and test on": small,
    }
    return [f"{note}: {', '.join(names)}" for note, names in notes.items() if names]


def _some(names: Sequence[str]) -> str:
    rest = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + f" and {rest} more" * (rest > 0)
