"""What a source finds on disk, whatever the layout."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from ..geometry import UpAxis
from ..support.errors import InputError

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
        grid: Its binvox file, or Pix3D's .mat.
        pictures: Its ready-made views, in order, or one photo.
        fault: What is wrong with the set of its pictures, if anything.
        targets: Numbers or arrays of your own. Batches hold each under its name.
        group: Shapes of one group stay on one side of a split.
        mask: The picture that marks the object in its photo.
        up: Its mesh's up axis, even where the format defines another.
        faces_minus_z: Whether its mesh needs a quarter turn to face +x, as 3D-R2N2's shapes do.
    """

    id: str
    label: int
    split: Split | None = None
    mesh: str | None = None
    grid: str | None = None
    pictures: tuple[str, ...] = ()
    fault: str | None = None
    # An unreadable shape's repr places it in a drawn split, so later fields stay out of it.
    targets: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    group: str | None = field(default=None, repr=False)
    mask: str | None = field(default=None, repr=False)
    up: UpAxis | None = field(default=None, repr=False)
    faces_minus_z: bool = field(default=False, repr=False)

    def labelled(self, label: int) -> Self:
        return self if label == self.label else replace(self, label=label)


@dataclass(frozen=True)
class Collection:
    """The shapes of the chosen classes below one root.

    Attributes:
        root: The folder or table that they were found in.
        source: What kind of files they are, in words.
        split: The name of the rule that sets the test shapes apart. With "seeded" they are drawn.
        classes: The class names, in label order.
        shapes: The shapes, by class and name.
        colour: Whether their pictures are kept as RGBA.
        unused: The files or shapes in the folder that are not read, each with the reason.
        mirror: The shapes' left-right axis, if their mirror images are known to be as good.
        benchmark: Whether it is a published data set, whose split stays even with copies across it.
        photos: Whether their pictures are photos, in which the object has yet to be found.
        known_bad: The ids of shapes that the data set is known to lack. They stop no run.
    """

    root: Path
    source: str
    split: str
    classes: list[str]
    shapes: list[Shape]
    colour: bool = False
    unused: dict[str, str] = field(default_factory=dict)
    mirror: Literal["x", "z"] | None = None
    benchmark: bool = False
    photos: bool = False
    known_bad: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        for name, uses in Counter(shape.id for shape in self.shapes).most_common(1):
            if uses > 1:
                raise InputError(
                    f"{self.root}: {uses} shapes have the id {name}. Make each unique."
                )
