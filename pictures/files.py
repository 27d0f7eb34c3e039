"""Picture files, as browsers, phones and tools save them, as upright RGBA."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..support.errors import InputError

PICTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".jpe", ".webp", ".avif", ".heic", ".heif", ".hif"),
    *(".bmp", ".tif", ".tiff", ".gif"),
)
MOST_PIXELS = 80_000_000


def open_picture(path: Path) -> tuple[Image.Image, int]:
    """The picture as upright RGBA, and the EXIF orientation that it was stored in."""
    _register_heif()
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
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}. Make it readable.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{path} is not a readable picture. Save it as PNG or JPEG.") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is damaged or cut short ({cause}). Get it again.") from error


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()


def _to_rgba(picture: Image.Image) -> Image.Image:
    if not picture.mode.startswith("I"):
        return picture.convert("RGBA")
    # Pillow clips 16-bit grey at 255, where it should scale it. Rounding up keeps a mask's 1.
    levels = np.asarray(picture)
    grey = np.ceil(levels / np.float32(257)).clip(0, 255).astype(np.uint8)
    alpha = np.uint8(255) * (levels != picture.info.get("transparency", -1))
    return Image.fromarray(np.dstack([grey, grey, grey, alpha]))
