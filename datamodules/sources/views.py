"""Pre-rendered views in class folders: NAME_001.png, NAME.obj.shaded_v001.png and the like."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection as Sized, Iterable

from ...support.errors import InputError
from ..classes import Wanted, choose_classes
from ..records import Collection, Shape, Split
from .folders import Listing, collection

VIEW_NAME = re.compile(r"(?P<name>.+?)(\.(obj|off)[._]\w+?)?[_.]v?(?P<number>\d+)", re.IGNORECASE)


def view_collection(listing: Listing, wanted: Wanted, source: str) -> Collection:
    root, files, unused = listing
    found: dict[tuple[str, str, Split | None], list[tuple[int, str]]] = defaultdict(list)
    for file in files:
        if file.folders and (match := VIEW_NAME.fullmatch(file.path.stem)):
            name = "/".join([*file.folders, match["name"]])
            found[file.folders[0], name, file.split].append((int(match["number"]), str(file.path)))
        else:
            unused[str(file.path)] = "not named as a view in a class's folder"
    if not found:
        raise InputError(
            f"{root}: no picture is named as a view. Expected CLASS/SPLIT/NAME_001.png."
        )
    classes = choose_classes(sorted({class_name for class_name, _, _ in found}), wanted)
    usual = usual_views([number for number, _ in views] for views in found.values())
    uses = Counter(name for _, name, _ in found)
    shapes = []
    for (class_name, name, split), views in found.items():
        if class_name in classes:
            numbers, paths = zip(*sorted(views), strict=True)
            shapes.append(
                Shape(
                    name if uses[name] == 1 else f"{name}/{split}",
                    classes.index(class_name),
                    split,
                    pictures=paths,
                    fault=view_fault(paths[0], numbers, usual),
                )
            )
    return collection(root, source, "official", classes, shapes, unused)


def usual_views(numbers_by_shape: Iterable[Iterable[int]]) -> tuple[int, ...]:
    """The view numbers that most shapes have; in a tie, the larger set."""
    counts = Counter(tuple(sorted(set(numbers))) for numbers in numbers_by_shape)
    counts.pop((), None)
    return max(counts, key=lambda numbers: (counts[numbers], len(numbers)), default=())


def view_fault(place: str, numbers: Sized[int], usual: tuple[int, ...]) -> str | None:
    """What is wrong with a shape that has the views `numbers`, if anything."""
    if missing := sorted(set(usual) - set(numbers)):
        return f"{place}: this shape lacks view {', '.join(map(str, missing))}."
    if len(numbers) != len(usual):
        return f"{place}: this shape has {len(numbers)} views where the others have {len(usual)}."
    return None
