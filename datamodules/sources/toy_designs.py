"""The built-in classes. Each draws a shape's parts: y is up, and z runs from left to right."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from .toy_parts import Part, box, lathe, pair, rod, slab, wing


def chair(generator: Generator) -> list[Part]:
    draw = generator.uniform
    depth, width, height = draw(0.7, 1.2), draw(0.7, 1.4), draw(0.45, 1.0)
    cushion, bar = draw(0.08, 0.28), draw(0.08, 0.18)
    seat, rise, lean = height + cushion, draw(0.55, 1.3), draw(0, 0.35)
    rear, side = (bar - depth) / 2, (width - bar) / 2
    parts = [box(0, height, 0, depth, cushion, width), *_base(generator, depth, width, height)]
    gap = generator.choice([0, 0, 0.5])
    foot = (rear - gap * lean, seat + gap * rise, 0)
    parts.append(slab(foot, (rear - lean, seat + rise, 0), bar, width))
    parts += pair(slab((rear, seat, side), (rear - lean, seat + rise, side), bar, bar))
    if generator.random() < 0.5:
        arm = draw(0.25, 0.4)
        parts += pair(box(-lean / 4, seat + arm, side, depth + lean / 2, bar, bar))
        solid = generator.random() < 0.5
        parts += pair(box(0 if solid else -rear, seat, side, depth if solid else bar, arm, bar))
    return parts


def table(generator: Generator) -> list[Part]:
    draw = generator.uniform
    depth, width, height, top = draw(0.8, 1.4), draw(1.1, 2.2), draw(0.5, 1.2), draw(0.08, 0.2)
    if generator.random() < 0.3:
        disc = lathe([(width / 2, height), (width / 2, height + top)])
        return [disc, *_base(generator, 0.65 * width, 0.65 * width, height)]
    parts = [box(0, height, 0, depth, top, width), *_base(generator, depth, width, height)]
    if generator.random() < 0.35:
        parts.append(box(0, height * draw(0.25, 0.6), 0, 0.9 * depth, top, 0.9 * width))
    return parts


def lamp(generator: Generator) -> list[Part]:
    draw = generator.uniform
    height, foot, pole = draw(0.6, 1.6), draw(0.2, 0.45), draw(0.04, 0.07)
    rim, shade = draw(0.3, 0.6), draw(0.3, 0.7)
    reach = draw(0.4, 0.8) if generator.random() < 0.35 else 0
    belly = draw(0.15, 0.35) if not reach and generator.random() < 0.5 else pole
    stem = [(foot, 0), (foot, 0.08), (pole, 0.14), (belly, 0.4 * height), (pole, 0.85 * height)]
    parts = [lathe([*stem, (pole, height)])]
    hang = height - 0.8 * shade if reach else height
    parts.append(lathe([(rim, hang), (rim * draw(0.3, 1), hang + shade)], at=(reach, 0, 0)))
    if reach:
        arch = [(0, height, 0), (reach / 4, height + 0.3, 0), (0.8 * reach, height + 0.3, 0)]
        parts.append(rod([*arch, (reach, height, 0)], 2 * pole))
    return parts


def mug(generator: Generator) -> list[Part]:
    draw = generator.uniform
    height, rim, wall = draw(0.7, 1.6), draw(0.4, 0.6), draw(0.05, 0.09)
    foot = rim * draw(0.6, 1.1)
    waist = (foot + rim) / 2 * draw(0.95, 1.2)
    outside = [(foot, 0), (waist, height / 2), (rim, height)]
    inside = [(rim - wall, height), (waist - wall, height / 2), (foot - wall, wall)]
    reach, span = draw(0.3, 0.55), height * draw(0.22, 0.36)
    turns = np.linspace(-np.pi / 2, np.pi / 2, generator.choice([4, 9]))
    wall_at = np.interp(
        height / 2 + span * np.sin(turns), [0, height / 2, height], [foot, waist, rim]
    )
    handle = [
        (start - wall + reach * np.cos(turn), height / 2 + span * np.sin(turn), 0)
        for start, turn in zip(wall_at, turns, strict=True)
    ]
    return [lathe(outside + inside), rod(handle, draw(0.08, 0.15))]


def plane(generator: Generator) -> list[Part]:
    draw = generator.uniform
    body, span, sweep, chord = draw(0.1, 0.22), draw(0.6, 1.25), draw(0, 0.6), draw(0.35, 0.8)
    root, lift, fin = draw(0, 0.3), draw(0, 0.15), draw(0.3, 0.55)
    hull = [(0.04, -1), (body, -0.4), (body, draw(0.4, 0.75)), (body / 2, 0.92), (0.01, 1)]
    parts = [lathe(hull, axis=0), slab((-0.8, 0, 0), (-0.95, fin, 0), draw(0.18, 0.3), 0.05)]
    parts += pair(wing((root, 0, 0), (root - sweep, lift, span), chord, draw(0.12, 0.35), 0.06))
    tail = fin if generator.random() < 0.3 else 0
    parts += pair(wing((-0.88, tail, 0), (-0.95, tail, draw(0.25, 0.5)), 0.28, 0.15, 0.05))
    for share in (0.4, 0.7)[: generator.integers(3)]:
        place = (root - share * sweep, share * lift - 0.09, share * span)
        parts += pair(lathe([(0.06, -0.1), (0.08, 0.3)], axis=0, at=place))
    return parts


def car(generator: Generator) -> list[Part]:
    draw = generator.uniform
    width, wheel, body, roof = draw(0.7, 1.1), draw(0.16, 0.3), draw(0.22, 0.5), draw(0.22, 0.5)
    cabin, waist = draw(0.6, 1.5), wheel + body
    middle = draw(-1, 0.6) * (1 - cabin / 2)
    bottom = slab((middle, waist, 0), (middle, waist, 0), cabin, width)[0]
    top = box(middle - 0.05, waist + roof, 0, cabin * draw(0.55, 0.9), 0, 0.85 * width)[0]
    parts = [box(0, wheel, 0, 2, body, width), np.stack([bottom, top])]
    axle = draw(0.5, 0.7)
    for x in (-axle, axle):
        parts += pair(lathe([(wheel, -0.12), (wheel, 0.06)], axis=2, at=(x, wheel, width / 2)))
    return parts


def _base(generator: Generator, depth: float, width: float, height: float) -> list[Part]:
    """What a seat or a table top stands on: four legs, two panels or a pedestal."""
    leg, splay = generator.uniform(0.08, 0.2), generator.uniform(1, 1.25)
    x, z = (depth - leg) / 2, (width - leg) / 2
    kind = generator.choice(["legs", "panels", "pedestal"], p=[0.55, 0.25, 0.2])
    if kind == "panels":
        return pair(box(0, 0, z, depth, height, leg))
    if kind == "pedestal":
        return [lathe([(depth / 2, 0), (depth / 2, 0.06), (0.7 * leg, 0.15), (0.7 * leg, height)])]
    legs = [slab((end * splay, 0, z * splay), (end, height, z), leg, leg) for end in (-x, x)]
    return [part for one in legs for part in pair(one)]


DESIGNS: dict[str, Callable[[Generator], list[Part]]] = {
    design.__name__: design for design in (car, chair, lamp, mug, plane, table)
}
