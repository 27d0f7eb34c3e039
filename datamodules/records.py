"""What a source finds on disk, whatever the layout."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class Shape:
    """One shape and its files. Paths are strings, as a data set can have a million.

    Attributes:
        id: "class/name", unique in the data set.
        label: Its class's position in the class names.
        split: Where the data set itself puts it, if anywhere.
        mesh: Its mesh file, from which views and a grid are made where it has none.
        grid: Its binvox file.
        pictures: Its ready-made views, in order.
        fault: What is wrong with the set of its pictures, if anything.
    """

    id: str
    label: int
    split: Split | None = None
    mesh: str | None = None
    grid: str | None = None
    pictures: tuple[str, ...] = ()
    fault: str | None = None


@dataclass(frozen=True)
class Collection:
    """The shapes of the chosen classes below one root.

    Attributes:
        root: The folder that they were found in.
        source: What kind of files they are, in words.
        split: The name of the rule that sets the test shapes apart.
        classes: The class names, in label order.
        shapes: The shapes, by class and name.
        colour: Whether their pictures are kept as RGBA.
        unused: Files or shapes in the folder that the layout or split file has no place for.
    """

    root: Path
    source: str
    split: str
    classes: list[str]
    shapes: list[Shape]
    colour: bool = False
    unused: list[str] = field(default_factory=list)
