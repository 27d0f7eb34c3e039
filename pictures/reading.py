"""Picture files as the uint8 views that models take: RGBA, or grey on a background of 0."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..support.errors import InputError
from .cutout import HALF_OPAQUE, cut_out, object_box

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".gif")
MOST_PIXELS = 80_000_000
# The share of a reframed picture that the object's longer side takes.
OBJECT_SHARE = 0.875
ASPECT_TOLERANCE = 0.01
R2N2_SIZE = (137, 137)
EXIF_TURNS = {
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_view(path: Path, size: int, colour: bool) -> np.ndarray:
    """A data set's picture, with its framing kept, as uint8 [C, size, size].

    C is 4 (RGBA) if `colour`, else 1: grey, where 0 is background and the object is at least 1.
    A view may be empty. A background that is neither transparent nor plain stays, opaque.
    """
    picture, _ = _open(path)
    return _to_view(_padded(cut_out(picture) or picture, size), colour)


def read_photo(
    path: Path,
    size: int,
    colour: bool,
    mask: Path | None = None,
    reframe: bool = True,
    detail: int = 1,
) -> np.ndarray:
    """The object in a user's picture, in the form that `read_view` gives.

    Args:
        path: A picture of at most MOST_PIXELS pixels.
        size: The side of the result.
        colour: Whether to give RGBA and not grey.
        mask: A picture that is white, or opaque, on the object. Without it the object must lie on
            a transparent or plain background.
        reframe: Whether to crop a square around the object. A picture that is already
            size x size, or in colour of 3D-R2N2's size, is never cropped, so that a data set's own
            files come out as in training.
        detail: Makes the result so many times larger, where the picture is reframed.
    """
    picture, orientation = _open(path)
    if mask is not None:
        picture.putalpha(_read_mask(mask, picture.size, orientation))
    found = picture if mask is not None else cut_out(picture)
    if found is None:
        raise InputError(
            f"{path}: the background is not plain, so the object cannot be told from it. Pass "
            "--mask with a picture that is white on the object, or make the background transparent."
        )
    box = object_box(found)
    if box is None and mask is not None:
        raise InputError(f"{mask} marks no object. Paint the object white and the rest black.")
    if box is None:
        raise InputError(
            f"{path}: no object stands out from the background. "
            "Use a background of another colour, or pass --mask."
        )
    as_in_data_set = picture.size == (size, size) or (colour and picture.size == R2N2_SIZE)
    if reframe and not as_in_data_set:
        return _to_view(_around(found, box, detail * size), colour)
    return _to_view(_padded(found, size), colour)


def _open(path: Path) -> tuple[Image.Image, int]:
    """The picture as upright RGBA, and the EXIF orientation that it was stored in."""
    too_large = InputError(f"{path} has more than {MOST_PIXELS:,} pixels. Scale it down.")
    try:
        with Image.open(path) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise too_large
            orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
            ImageOps.exif_transpose(picture, in_place=True)
            return _to_rgba(picture), orientation
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{path} is not a readable picture. Save it as PNG or JPEG.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Get it again.") from error


def _to_rgba(picture: Image.Image) -> Image.Image:
    if not picture.mode.startswith("I"):
        return picture.convert("RGBA")
    # Pillow clips 16-bit grey at 255, where it should scale it. Rounding up keeps a mask's 1.
    levels = np.asarray(picture)
    grey = np.ceil(levels / np.float32(257)).clip(0, 255).astype(np.uint8)
    alpha = np.uint8(255) * (levels != picture.info.get("transparency", -1))
    return Image.fromarray(np.dstack([grey, grey, grey, alpha]))


def _read_mask(path: Path, photo_size: tuple[int, int], photo_orientation: int) -> Image.Image:
    """The alpha channel that a mask stands for, upright and of the photo's size."""

    def fits(width: int, height: int) -> bool:
        return abs(width * photo_size[1] / (height * photo_size[0]) - 1) <= ASPECT_TOLERANCE

    picture, orientation = _open(path)
    mask = picture.getchannel("A")
    if np.asarray(mask).min() == 255:
        # Masks come as 0 and 1, as 0 and 255, and in colours.
        levels = np.asarray(picture.convert("L"))
        mask = Image.fromarray(np.uint8(255) * (levels > levels.max() // 2))
    if not fits(*mask.size) and orientation == 1 and photo_orientation in EXIF_TURNS:
        # Tools that ignore EXIF draw the mask on the photo as it is stored.
        mask = mask.transpose(EXIF_TURNS[photo_orientation])
    if not fits(*mask.size):
        raise InputError(
            f"{path} is {picture.width} x {picture.height}, but its photo is {photo_size[0]} x "
            f"{photo_size[1]}. Give a mask of the same shape."
        )
    return mask.resize(photo_size, Image.Resampling.BILINEAR)


def _padded(picture: Image.Image, size: int) -> Image.Image:
    if picture.size == (size, size):
        return picture
    return _square(picture, picture.width / 2, picture.height / 2, max(picture.size), size)


def _around(picture: Image.Image, box: tuple[int, int, int, int], size: int) -> Image.Image:
    left, top, right, bottom = box
    # A margin of whole pixels keeps the object's ends sharp for the tight framing that follows.
    margin = round(size * (1 - OBJECT_SHARE) / 2)
    side = max(right - left, bottom - top) * size / (size - 2 * margin)
    return _square(picture, (left + right) / 2, (top + bottom) / 2, side, size)


def _square(picture: Image.Image, x: float, y: float, side: float, size: int) -> Image.Image:
    """The square about (x, y), transparent beyond the picture. Pillow premultiplies by alpha."""
    scale = size / side
    left, top = x - side / 2, y - side / 2
    # Only the part that the picture covers is resampled: a panorama's square would be huge.
    origin = np.array([left, top])
    start = np.ceil(-origin * scale - 1e-6).clip(0, size - 1).astype(int)
    stop = np.floor((picture.size - origin) * scale + 1e-6).clip(start + 1, size).astype(int)
    source = (np.array([start, stop]) / scale + origin).clip(0, picture.size)
    part = picture.resize(tuple(stop - start), Image.Resampling.LANCZOS, tuple(source.ravel()))
    square = Image.new("RGBA", (size, size))
    square.paste(part, tuple(start))
    return square


def _to_view(picture: Image.Image, colour: bool) -> np.ndarray:
    if colour:
        return np.stack([np.asarray(channel) for channel in picture.split()])
    solid = np.asarray(picture.getchannel("A")) >= HALF_OPAQUE
    return (np.maximum(np.asarray(picture.convert("L")), 1) * solid)[None]
