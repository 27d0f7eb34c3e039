"""The object in a user's picture: by its mask, its alpha, its background, or else a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageOps

from ..support.errors import InputError
from .cutout import cut_out, is_certain, reduced
from .files import open_picture
from .frames import is_cut_out, unframed
from .framing import around, padded, to_view
from .mask_files import read_mask
from .regions import HALF_OPAQUE, Box, grown, object_box

R2N2_SIZE = (137, 137)
# Around a box or point, a model sees at least this much: a share of the box's side, either way.
BOX_MARGIN = 0.15
SMALLEST_BOX = 4
# What a model for photos sees around a found object, likewise.
FOUND_MARGIN = 0.1
# A photo that its object fills so far may have been cut to it, better than the found box is.
CLOSE_CUT = 1 / 3
OUTLINE_COLOUR, VEIL_COLOUR, VEIL_SHARE = (255, 60, 0), (255, 255, 255), 0.65

# From an RGB picture, and maybe a box or a point in shares of its sides, to a mask of its size.
Finder = Callable[[Image.Image, Sequence[float] | None, Sequence[float] | None], Image.Image]


@dataclass(frozen=True, eq=False)
class FoundObject:
    """An object, and the picture in which it was found.

    Attributes:
        photo: The whole picture, upright, as RGBA.
        picture: The same, maybe scaled down, and transparent beyond the object.
        box: The object's left, top, right and bottom in `picture`.
        surroundings: A looser box, if the outline is only a model's guess.
    """

    photo: Image.Image
    picture: Image.Image
    box: Box
    surroundings: Box | None = None

    def uncut(self) -> "FoundObject":
        """With all of its `surroundings` opaque, which hold what a guessed outline has lost."""
        if self.surroundings is None:
            return self
        picture = Image.new("RGBA", self.picture.size)
        picture.paste(self.opaque_photo().crop(self.surroundings), self.surroundings)
        return FoundObject(self.photo, picture, self.surroundings)

    def view(self, size: int, colour: bool, reframe: bool = True, detail: int = 1) -> np.ndarray:
        """uint8 [C, size, size], in the form that `read_view` gives.

        Args:
            size: The side of the result.
            colour: Whether to give RGBA and not grey.
            reframe: Whether to crop a square around the object. A picture that is already
                size x size, or in colour of 3D-R2N2's size, is never cropped, so that a data set's
                own files come out as in training.
            detail: Makes the result so many times larger, where the picture is reframed.
        """
        as_in_data_set = self.photo.size == (size, size) or (
            colour and self.photo.size == R2N2_SIZE
        )
        if reframe and not as_in_data_set:
            return to_view(around(self.picture, self.box, size, detail), colour)
        return to_view(padded(self.picture, size), colour)

    def opaque_photo(self) -> Image.Image:
        """The whole photo on white, as RGB, at the size of `picture`."""
        return _on_white(self.photo.resize(self.picture.size, reducing_gap=2))

    def shown(self, side: int = 256) -> Image.Image:
        """The photo in a white RGB square, with the object outlined and the rest veiled."""
        scale = side / max(self.photo.size)
        size = max(1, round(scale * self.photo.width)), max(1, round(scale * self.photo.height))
        photo, alpha = (
            each.resize(size, Image.Resampling.BILINEAR, reducing_gap=1)
            for each in (self.photo, self.picture.getchannel("A"))
        )
        tile = Image.new("RGB", size, VEIL_COLOUR)
        tile.paste(photo, mask=photo)
        taken = np.asarray(alpha) >= HALF_OPAQUE
        tile.paste(VEIL_COLOUR, mask=Image.fromarray(np.uint8(255 * VEIL_SHARE) * ~taken))
        tile.paste(OUTLINE_COLOUR, mask=Image.fromarray(grown(taken, 1) & ~taken))
        return ImageOps.pad(tile, (side, side), color=VEIL_COLOUR)


def from_shown(point: Sequence[float], size: tuple[int, int], side: int) -> list[float]:
    """The pixel of a photo of this size that is nearest to a pixel of `FoundObject.shown(side)`."""
    centred = (np.array(point) - side / 2) * max(size) / side
    return (centred + np.array(size) / 2).round().clip(0, size).tolist()


def read_object(
    path: Path,
    mask: Path | None = None,
    box: Sequence[float] | None = None,
    point: Sequence[float] | None = None,
    finder: Finder | None = None,
) -> FoundObject:
    """The object in a picture file.

    Args:
        path: The picture.
        mask: A picture that marks the object. It wins over all else. A file that is its own mask
            gives a white silhouette.
        box: The object's left, top, right and bottom, in pixels of the upright picture.
        point: The column and row of a pixel on the object.
        finder: Is called for a box or a point, and where alpha or the background leave a doubt.
    """
    photo, orientation = open_picture(path)
    found: Image.Image | None
    seen: Box | None = None
    if mask is not None:
        found = Image.new("RGBA", photo.size, "white") if mask == path else photo.copy()
        found.putalpha(read_mask(mask, photo.size, orientation))
    elif finder and (box is not None or point is not None):
        _check_prompts(path, photo.size, box, point)
        found, seen = _by_finder(photo, finder, box, point)
    else:
        found = cut_out(photo)
        if finder and (found is None or not (found is photo or is_certain(found, photo))):
            found, seen = _by_finder(photo, finder)
    if found is None:
        raise InputError(
            f"{path}: the background is not plain, so the object cannot be told from it. Give a "
            "mask that is white on the object, or make the background transparent."
        )
    bounds = object_box(found)
    if bounds is None and mask is not None:
        raise InputError(f"{mask} marks no object. Paint the object white and the rest black.")
    if bounds is None:
        raise InputError(
            f"{path}: no object stands out from the background. "
            "Show where it is with --box, --point or --mask."
        )
    is_picked = box is not None or point is not None
    return FoundObject(photo, found, bounds, seen and _surroundings(bounds, seen, is_picked))


def pixels(text: str | None) -> list[float] | None:
    """The numbers of a box or point as it is typed, such as "40,25" or "[40, 25]"."""
    try:
        return (
            None if text is None else list(map(float, text.strip("[]()").replace(",", " ").split()))
        )
    except ValueError as error:
        raise InputError(
            f"'{text}' is no box or point. Give pixels, as --box 40,25,300,410 or --point 170,200."
        ) from error


def _surroundings(box: Box, seen: Box, is_picked: bool) -> Box:
    """The box with a margin, within what the finder saw. All of that, if it is not much more."""
    corners, limits = np.reshape(box, (2, 2)), np.reshape(seen, (2, 2))
    loose = (corners + FOUND_MARGIN * np.ptp(corners, axis=0) * [[-1], [1]]).clip(*limits)
    share = np.prod(np.ptp(loose, axis=0) / np.ptp(limits, axis=0))
    return (
        seen
        if share > CLOSE_CUT and not is_picked
        else tuple(loose.round().astype(int).ravel().tolist())
    )


def _on_white(picture: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")


def _check_prompts(
    path: Path, size: tuple[int, int], box: Sequence[float] | None, point: Sequence[float] | None
) -> None:
    width, height = size
    inside = f"within its {width} x {height} pixels, counted from the top left"
    left, top, right, bottom = 0.0, 0.0, float(width), float(height)
    if box is not None:
        if len(box) == 4:
            left, top = max(box[0], 0), max(box[1], 0)
            right, bottom = min(box[2], width), min(box[3], height)
        if not (len(box) == 4 and right - left >= SMALLEST_BOX and bottom - top >= SMALLEST_BOX):
            raise InputError(
                f"{path}: the box {list(box)} holds no part of it. "
                f"Give LEFT,TOP,RIGHT,BOTTOM {inside}."
            )
    if point is None:
        return
    if not (len(point) == 2 and left <= point[0] <= right and top <= point[1] <= bottom):
        where = inside if box is None else "within the box"
        raise InputError(f"{path}: the point {list(point)} is not on it. Give X,Y {where}.")
    if 0 < point[0] < 1 and 0 < point[1] < 1:
        raise InputError(f"{path}: the point {list(point)} looks like shares. Give X,Y {inside}.")


def _by_finder(
    photo: Image.Image,
    finder: Finder,
    box: Sequence[float] | None = None,
    point: Sequence[float] | None = None,
) -> tuple[Image.Image, Box]:
    """The photo with the finder's alpha, and the part of it that the finder saw."""
    whole = reduced(photo)
    scale = whole.width / photo.width
    if box is None and point is None:
        seen, (left, top, _, _) = unframed(whole)
    else:
        corners = np.array([(0, 0), whole.size])
        if box is not None:
            marked = (scale * np.reshape(box, (2, 2))).clip(*corners)
            margin = BOX_MARGIN * np.ptp(marked, axis=0) + 1
            corners = (marked + np.array([-margin, margin])).round().clip(*corners).astype(int)
            box = ((marked - corners[0]) / np.ptp(corners, axis=0)).ravel().tolist()
        if point is not None:
            point = ((scale * np.array(point) - corners[0]) / np.ptp(corners, axis=0)).tolist()
        left, top = corners[0].tolist()
        seen = _on_white(whole.crop(corners.ravel().tolist()))
    alpha = Image.new("L", whole.size)
    alpha.paste(finder(seen, box, point), (left, top))
    found = whole.copy()
    if is_cut_out(whole):
        alpha = ImageChops.darker(alpha, whole.getchannel("A"))
    found.putalpha(alpha)
    return found, (left, top, left + seen.width, top + seen.height)
