"""Pictures of results, from arrays. Sheets are pasted together; only the plots need a Figure."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..geometry import Camera, render_coloured_grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TILE = 192
GAP = 6
LINE = 20
TEXT_SIZE = 13
PLOT_DPI = 110
SHAPES_IN_A_ROW = 3
# Shapes face +x, so this shows their front and one side.
CAMERA = Camera(azimuth=50, elevation=25)
TRUTH_COLOUR = (170, 190, 215)
RIGHT_COLOUR, WRONG_COLOUR = "#00785a", "#d0400a"


def reconstruction_sheet(
    images: np.ndarray | None,
    truth: np.ndarray,
    probabilities: np.ndarray,
    true_contours: np.ndarray,
    predicted_contours: np.ndarray,
    titles: Sequence[str],
    threshold: float = 0.3,
) -> Image.Image:
    """A row for each of N shapes, as in the 3DMGNet paper's figure 5, with the contours beside it.

    Args:
        images: [N, 1 or 3, S, S] in [0, 1], or None where the model saw no image.
        truth: [N, R, R, R] of 0 and 1, with y up.
        probabilities: [N, R, R, R] in [0, 1].
        true_contours: [N, 4, R, R] in [0, 1], with row 0 at the top.
        predicted_contours: The same for the prediction.
        titles: A line above each row.
        threshold: Voxels above this probability are drawn.
    """
    grey = np.full((*truth.shape[1:], 3), TRUTH_COLOUR, np.uint8)
    columns = {} if images is None else {"input": [picture(image) for image in images]}
    columns["truth"] = [_grid(grid > 0, grey) for grid in truth]
    columns[f"prediction > {threshold:g}"] = [
        _grid(grid > threshold, _viridis(grid)) for grid in probabilities
    ]
    columns["contours of truth"] = [_contours(four) for four in true_contours]
    columns["contours of prediction"] = [_contours(four) for four in predicted_contours]

    width, row_height = GAP + len(columns) * (TILE + GAP), LINE + TILE + GAP
    bottom = LINE + len(truth) * row_height
    sheet = Image.new("RGB", (width, bottom + 2 * LINE + GAP), "white")
    for column, (heading, tiles) in enumerate(columns.items()):
        left = GAP + column * (TILE + GAP)
        _write(sheet, heading, left, 0, TILE, centred=True)
        for row, tile in enumerate(tiles):
            sheet.paste(tile, (left, 2 * LINE + row * row_height))
    for row, title in enumerate(titles):
        _write(sheet, title, GAP, LINE + row * row_height, width - 2 * GAP, "dimgrey")
    _colour_bar(sheet, GAP + (len(columns) - 3) * (TILE + GAP), bottom)
    return sheet


def retrieval_sheet(
    views: np.ndarray, class_names: Sequence[Sequence[str]], distances: np.ndarray
) -> Image.Image:
    """A row for each of Q queries: the query, then its K nearest shapes, marked right or wrong.

    Args:
        views: [Q, 1 + K, 1 or 3, S, S] in [0, 1].
        class_names: [Q][1 + K].
        distances: [Q, K].
    """
    side, border = 2 * TILE // 3, 3
    queries, columns = views.shape[:2]
    row_height = side + 2 * LINE + GAP
    lefts = [GAP + column * (side + GAP) + 3 * GAP * (column > 0) for column in range(columns)]
    sheet = Image.new("RGB", (lefts[-1] + side + GAP, LINE + queries * row_height), "white")
    for column, left in enumerate(lefts):
        _write(sheet, f"rank {column}" if column else "query", left, 0, side, centred=True)
        for row, names in enumerate(class_names):
            top, name, colour = LINE + row * row_height, names[column], "black"
            if column:
                mark, colour = ("✓", RIGHT_COLOUR) if name == names[0] else ("✗", WRONG_COLOUR)
                name = f"{mark} {name}"
                distance = f"distance {distances[row, column - 1]:.3g}"
                _write(sheet, distance, left, top + side + LINE - GAP // 2, side, "dimgrey")
            sheet.paste(colour, (left, top, left + side, top + side))
            sheet.paste(
                picture(views[row, column], side - 2 * border), (left + border, top + border)
            )
            _write(sheet, name, left, top + side, side, colour)
    return sheet


def contact_sheet(shapes: Sequence[tuple[str, np.ndarray, np.ndarray | None]]) -> Image.Image:
    """Each shape's title, its images [V, 1 or 3, S, S] in [0, 1], and its grid if it has one."""
    side = 2 * TILE // 3
    strips = []
    for title, images, grid in shapes:
        tiles = [picture(image, side) for image in images]
        if grid is not None:
            grey = np.full((*grid.shape, 3), TRUTH_COLOUR, np.uint8)
            tiles.append(_grid(grid > 0, grey).resize((side, side), Image.Resampling.LANCZOS))
        strips.append(Image.new("RGB", (max(len(tiles), 2) * (side + 1), LINE + side), "white"))
        _write(strips[-1], title, 0, 0, strips[-1].width)
        for column, tile in enumerate(tiles):
            strips[-1].paste(tile, (column * (side + 1), LINE))
    width, height = strips[0].width + 3 * GAP, strips[0].height + GAP
    rows = -(-len(strips) // SHAPES_IN_A_ROW)
    sheet = Image.new("RGB", (SHAPES_IN_A_ROW * width, rows * height + GAP), "white")
    for at, strip in enumerate(strips):
        row, column = divmod(at, SHAPES_IN_A_ROW)
        sheet.paste(strip, (GAP + column * width, row * height))
    return sheet


def precision_recall_plot(recall: np.ndarray, precision: np.ndarray) -> Image.Image:
    figure = _figure(5, 4)
    axes = figure.add_axes((0.13, 0.13, 0.83, 0.83))
    axes.plot(recall, precision, marker="o", markersize=3, clip_on=False)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1))
    axes.grid(alpha=0.3)
    return _drawn(figure)


def confusion_plot(matrix: np.ndarray, class_names: Sequence[str]) -> Image.Image:
    """Counts [K, K] with true classes as rows, each shaded by its share of the row."""
    names = [_shortened(name, 1.6 * TILE) for name in class_names]
    # In inches. A layout engine would draw every label several times to find the same.
    side = float(np.clip(0.26 * len(names), 3.5, 16))
    margin = 0.55 + max(_font().getlength(name) for name in names) / PLOT_DPI
    whole = margin + side + 0.15
    points = min(8, 34 * side / len(names))

    figure = _figure(whole, whole)
    axes = figure.add_axes((margin / whole, margin / whole, side / whole, side / whole))
    shares = matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
    # The root makes a rare mistake visible.
    axes.pcolormesh(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, edgecolor="0.9", linewidth=0.3)
    centres = np.arange(len(names)) + 0.5
    axes.set_xticks(centres, names, rotation=90, size=points, parse_math=False)
    axes.set_yticks(centres, names, size=points, parse_math=False)
    axes.set(xlabel="predicted class", ylabel="true class", ylim=(len(names), 0))
    plot = _drawn(figure)

    # Pillow writes the counts, which may be a thousand, far quicker than matplotlib does.
    pen, font = ImageDraw.Draw(plot), _font(round(0.9 * points * PLOT_DPI / 72))
    for row, column in np.argwhere(matrix):
        x, y = axes.transData.transform((centres[column], centres[row]))
        colour = "white" if shares[row, column] > 0.35 else "black"
        pen.text((x, plot.height - y), f"{matrix[row, column]:.0f}", colour, font, "mm")
    return plot


def _figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure((width, height), PLOT_DPI)


def _drawn(figure: "Figure") -> Image.Image:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _viridis(values: np.ndarray) -> np.ndarray:
    from matplotlib import colormaps

    return colormaps["viridis"](values.astype(np.float32), bytes=True)[..., :3]


def _colour_bar(sheet: Image.Image, left: int, top: int) -> None:
    bar = np.tile(_viridis(np.linspace(0, 1, TILE)), (LINE - GAP, 1, 1))
    sheet.paste(Image.fromarray(bar), (left, top + GAP))
    pen = ImageDraw.Draw(sheet)
    for text, share, anchor in (("0", 0, "la"), ("probability", 0.5, "ma"), ("1", 1, "ra")):
        pen.text((left + share * TILE, top + LINE + 2), text, "black", _font(), anchor)


def _grid(solid: np.ndarray, colours: np.ndarray) -> Image.Image:
    return Image.fromarray(render_coloured_grid(solid, colours, CAMERA, 2 * TILE)[0]).reduce(2)


def picture(
    image: np.ndarray, side: int = TILE, resample: Image.Resampling = Image.Resampling.BICUBIC
) -> Image.Image:
    pixels = (np.nan_to_num(image).clip(0, 1) * 255).round().astype(np.uint8)
    colour = np.broadcast_to(pixels, (3, *pixels.shape[1:])).transpose(1, 2, 0)
    return Image.fromarray(colour).resize((side, side), resample)


def _contours(contours: np.ndarray) -> Image.Image:
    tile, half = Image.new("RGB", (TILE, TILE), "white"), TILE // 2
    for place, contour in enumerate(contours):
        quarter = picture(contour[None], half - 1, Image.Resampling.NEAREST)
        tile.paste(quarter, (place % 2 * (half + 1), place // 2 * (half + 1)))
    return tile


@cache
def _font(size: int = TEXT_SIZE) -> ImageFont.FreeTypeFont:
    from matplotlib import get_data_path

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)


def _shortened(text: str, width: float) -> str:
    """One line of at most `width` pixels."""
    text = " ".join(text.split())
    while (length := _font().getlength(text)) > width:
        text = text[: min(len(text) - 2, int(len(text) * width / length))] + "…"
    return text


def _write(
    sheet: Image.Image,
    text: str,
    left: int,
    top: int,
    width: int,
    colour: str = "black",
    centred: bool = False,
) -> None:
    x, anchor = (left + width // 2, "mm") if centred else (left, "lm")
    place = x, top + LINE // 2
    ImageDraw.Draw(sheet).text(place, _shortened(text, width), colour, _font(), anchor)
