import numpy as np
import pytest
from PIL import ImageColor

from shapelight.callbacks import drawing

# Matplotlib would refuse this as a formula.
AWKWARD = r"$\oops^$" + "\n" + "long " * 50


def count(picture, colour):
    return (np.asarray(picture) == ImageColor.getrgb(colour)).all(2).sum()


def yellow(picture):
    red, green, blue = np.asarray(picture).astype(int).transpose(2, 0, 1)
    return ((red > green) & (green > 2 * blue + 20)).sum()


def sheet(probability, images=None, threshold=0.3):
    truth = np.zeros((2, 8, 8, 8), np.uint8)
    truth[:, 1:7, 1:7, 1:7] = 1
    contours = np.zeros((2, 4, 8, 8), np.float32)
    return drawing.reconstruction_sheet(
        images, truth, truth * probability, contours, contours, [AWKWARD, ""], threshold
    )


def test_the_prediction_is_cut_at_the_threshold_and_yellow_where_certain():
    assert yellow(sheet(1.0)) > yellow(sheet(0.5)) + 2000
    assert count(sheet(0.5, threshold=0.6), "white") > count(sheet(0.5), "white") + 2000
    assert np.array_equal(sheet(np.nan), sheet(0.0))


@pytest.mark.parametrize(("pixel", "colour"), [([0.2], "#333333"), ([1, 0, 0.2], "#ff0033")])
def test_inputs_get_a_column(pixel, colour):
    images = np.ones((2, 1, 5, 5)) * np.array(pixel)[:, None, None]
    with_input = sheet(1.0, images)
    assert with_input.width == sheet(1.0).width + drawing.TILE + drawing.GAP
    assert count(with_input, colour) >= 2 * drawing.TILE**2


def test_neighbours_are_marked_right_or_wrong():
    def marks(names):
        picture = drawing.retrieval_sheet(np.zeros((1, 3, 1, 8, 8)), [names], np.ones((1, 2)))
        colours = drawing.RIGHT_COLOUR, drawing.WRONG_COLOUR
        return [count(picture, colour) // 1400 for colour in colours]

    assert marks([AWKWARD] * 3) == [2, 0]
    assert marks(["bed", "sofa", "bed"]) == [1, 1]


def test_higher_precision_is_drawn_higher():
    def row_of_curve(precision):
        plot = drawing.precision_recall_plot(np.array([0.1, 1]), np.full(2, precision))
        return (np.asarray(plot) == (31, 119, 180)).all(2).sum(1).argmax()

    assert 0 < row_of_curve(0.9) < row_of_curve(0.2)


@pytest.mark.parametrize("classes", [2, 40])
def test_confusion_has_true_classes_as_rows(classes):
    matrix = np.zeros((classes, classes), int)
    matrix[0, -1] = 5
    plot = drawing.confusion_plot(matrix, [AWKWARD, *map(str, range(1, classes))])
    rows, columns = (np.asarray(plot) == (8, 48, 107)).all(2).nonzero()
    assert rows.mean() < plot.height / 4 and columns.mean() > 3 * plot.width / 4
