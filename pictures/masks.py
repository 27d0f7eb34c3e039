"""Tells masks from photos among the inputs, and finds each photo's mask."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..support.errors import InputError
from ..support.outputs import expand_inputs
from ..support.progress import notice
from .reading import PICTURE_SUFFIXES

MASK_WORD = re.compile(r"^masks?([_. -]|$)|[_. -]masks?$", re.IGNORECASE)
PHOTO_WORD = re.compile(r"[_. -]rgb$", re.IGNORECASE)


def pair_masks(pictures: Sequence[Path], mask: Path | None) -> dict[Path, Path | None]:
    """Each photo among `pictures` and its mask, from one mask file or a folder of them."""
    if mask is None:
        return dict.fromkeys(_without_masks(pictures))
    if not mask.exists():
        raise InputError(f"{mask} does not exist. Give --mask a picture or a folder of them.")
    masks = _masks_in(mask, pictures) if mask.is_dir() else [mask]
    places = {path.resolve() for path in masks}
    others = [path for path in pictures if path.resolve() not in places]
    if taken := len(pictures) - len(others):
        notice(f"Inputs taken as masks, not as photos: {taken}")
    photos = _without_masks(others)
    if mask.is_dir():
        by_key = defaultdict(list)
        for path in masks:
            by_key[_key(path)].append(path)
        return {photo: _choose(photo, by_key[_key(photo)], mask) for photo in photos}
    if len(photos) > 1:
        raise InputError(
            f"{mask} is one mask for {len(photos)} pictures. "
            "Give --mask a folder that holds STEM.png or STEM_mask.png for each."
        )
    return {(photos or pictures)[0]: mask}


def _is_named_mask(path: Path) -> bool:
    return bool(MASK_WORD.search(path.stem) or MASK_WORD.fullmatch(path.parent.name))


def _key(path: Path) -> str:
    """What a photo's name and its mask's share: 7.jpg or 7_rgb.jpg, and 7.png or 7_mask.png."""
    return PHOTO_WORD.sub("", MASK_WORD.sub("", path.stem))


def _without_masks(pictures: Sequence[Path]) -> list[Path]:
    """A picture that is all there is stays, whatever its name."""
    masks = [path for path in pictures if _is_named_mask(path)]
    if not masks or len(masks) == len(pictures):
        return list(pictures)
    notice(
        f"Leaving out {len(masks)} named like masks, such as {masks[0]}. "
        f"To use them as masks, pass --mask {masks[0].parent}"
    )
    return [path for path in pictures if not _is_named_mask(path)]


def _masks_in(folder: Path, pictures: Sequence[Path]) -> list[Path]:
    """The folder's pictures that are named as masks or, if none is, all of them."""
    found = expand_inputs([folder], PICTURE_SUFFIXES)
    masks = [path for path in found if _is_named_mask(path)] or found
    if {path.resolve() for path in pictures} <= {path.resolve() for path in masks}:
        raise InputError(
            f"{folder}: its masks cannot be told from its photos. "
            "Name them STEM_mask.png, or move them to a folder of their own."
        )
    return masks


def _choose(photo: Path, candidates: list[Path], folder: Path) -> Path | None:
    if not candidates:
        notice(f"{photo}: {folder} has no mask for it, so its object is found without one")
        return None
    alike = [path for path in candidates if path.parent.name == photo.parent.name] or candidates
    if len(alike) > 1:
        raise InputError(f"{photo}: both {alike[0]} and {alike[1]} may be its mask. Rename one.")
    return alike[0]
