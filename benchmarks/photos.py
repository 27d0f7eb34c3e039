"""How a 3DMGNet takes real pictures: `python -m benchmarks.photos CHECKPOINT SAMPLES`.

Prints how well the grids of five forms of one picture agree, and writes a sheet of previews.
SAMPLES holds R2N2/ShapeNetRendering, and photos/NAME_rgb.* beside photos/NAME_mask.png.
"""

import argparse
import sys
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import ExifTags, Image

from shapelight.inference import Reconstructor
from shapelight.pictures.masks import pair_masks

LEAST_IOU = 0.85
SHEET_COLUMNS = 2


def write_forms(cutout: Image.Image, folder: Path) -> dict[str, Path]:
    """The RGBA picture itself, and four ways in which a user might hand it in."""
    white = Image.alpha_composite(Image.new("RGBA", cutout.size, "white"), cutout).convert("RGB")
    width, height = cutout.size
    wide = Image.new("RGB", (3 * width, 3 * height // 2), "white")
    wide.paste(white, (7 * width // 4, height // 8))
    turn = Image.Exif()
    turn[ExifTags.Base.Orientation] = 6
    forms = {
        "rgba.png": (cutout, {}),
        "jpeg.jpg": (white, {"quality": 90}),
        "larger.png": (cutout.resize((4 * width, 4 * height), Image.Resampling.BICUBIC), {}),
        "wide.png": (wide, {}),
        "exif.jpg": (white.transpose(Image.Transpose.ROTATE_90), {"quality": 90, "exif": turn}),
    }
    for name, (picture, options) in forms.items():
        picture.save(folder / name, compress_level=1, **options)
    return {Path(name).stem: folder / name for name in forms}


def iou(first: np.ndarray, second: np.ndarray) -> float:
    return (first & second).sum() / (first | second).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--sheet", type=Path, default=Path("photos.png"))
    parser.add_argument("--threshold", type=float, default=0.3)
    options = parser.parse_args()

    reconstructor = Reconstructor(options.checkpoint, options.threshold)
    photos = options.samples / "photos"
    masks = dict.fromkeys(sorted(options.samples.glob("R2N2/*/*/*/rendering/00.png")))
    masks |= pair_masks(sorted(photos.iterdir()), photos)
    previews, lowest = [], []
    for path, mask in masks.items():
        previews.append(np.asarray(reconstructor(path, mask).preview()))
        cutout = Image.open(path).convert("RGBA")
        if mask:
            cutout.putalpha(Image.open(mask).convert("L").point(lambda level: 255 * (level > 127)))
            cutout.thumbnail((512, 512))
        with TemporaryDirectory() as folder:
            forms = write_forms(cutout, Path(folder))
            grids = {name: reconstructor(file).grid() for name, file in forms.items()}
        lowest.append(min(iou(*pair) for pair in combinations(grids.values(), 2)))
        first = grids.pop("rgba")
        figures = "  ".join(f"{name} {iou(first, grid):.3f}" for name, grid in grids.items())
        name = path.stem if mask else path.parents[1].name
        print(f"{name[:8]}  against RGBA: {figures}  lowest pair: {lowest[-1]:.3f}")

    previews += [np.full_like(previews[0], 255)] * (-len(previews) % SHEET_COLUMNS)
    columns = [np.vstack(previews[start::SHEET_COLUMNS]) for start in range(SHEET_COLUMNS)]
    Image.fromarray(np.hstack(columns)).save(options.sheet)
    print(f"Lowest IoU {min(lowest):.3f}, against a target of {LEAST_IOU}. See {options.sheet}")
    sys.exit(int(min(lowest) < LEAST_IOU))


if __name__ == "__main__":
    main()
