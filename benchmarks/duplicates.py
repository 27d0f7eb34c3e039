"""Planted duplicates: python -m benchmarks.duplicates MESH_FOLDER [--shapes N] [--sizes N ...]

Each mesh gets one changed copy, which is also turned, rescaled, moved and shuffled. The table
says how `lightning duplicates` grouped them. With --sizes it is also timed on that many files.
"""

import argparse
import itertools
import json
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from shapelight.commands.main import run
from shapelight.geometry import MESH_SUFFIXES, Mesh, read_mesh, write_mesh
from shapelight.support.files import find_files

from .measure import LIGHTNING, command

KINDS = ("exact", "remeshed", "mirror", "revision")
# Fewer faces than this are all needed, and so are not reduced.
LEAST_FACES = 1000


def diagonal(mesh: Mesh) -> float:
    return float(np.linalg.norm(np.ptp(mesh.vertices[mesh.faces], axis=(0, 1))))


def through_open3d(mesh: Mesh, simplify: Callable) -> Mesh:
    import open3d as o3d

    welded = o3d.geometry.TriangleMesh(
        o3d.utility.Vector3dVector(mesh.vertices.copy()),
        o3d.utility.Vector3iVector(mesh.faces.copy()),
    ).remove_duplicated_vertices()
    # With a face stored once for each side, Open3D's decimation tears whole panels off.
    faces = np.asarray(welded.triangles)
    _, distinct = np.unique(np.sort(faces), axis=0, return_index=True)
    welded.triangles = o3d.utility.Vector3iVector(faces[np.sort(distinct)])
    simpler = simplify(welded)
    return Mesh(np.asarray(simpler.vertices), np.asarray(simpler.triangles))


def decimated(mesh: Mesh) -> Mesh:
    def halve(welded: Any) -> Any:
        return welded.simplify_quadric_decimation(max(len(welded.triangles) // 2, LEAST_FACES))

    return through_open3d(mesh, halve)


def partly_subdivided(mesh: Mesh) -> Mesh:
    chosen = np.flatnonzero(np.random.default_rng(0).random(len(mesh.faces)) < 0.5)
    return Mesh(*trimesh.remesh.subdivide(mesh.vertices, mesh.faces, chosen))


def clustered(mesh: Mesh) -> Mesh:
    cell = diagonal(mesh) / 100
    return through_open3d(mesh, lambda welded: welded.simplify_vertex_clustering(cell))


def edited(mesh: Mesh) -> Mesh:
    """Pulls out what lies near the farthest vertex, by up to 3% of the diagonal."""
    points = mesh.vertices - mesh.vertices[mesh.faces].mean(axis=(0, 1))
    used = points[mesh.faces.ravel()]
    tip, size = used[np.linalg.norm(used, axis=1).argmax()], diagonal(mesh)
    pull = np.maximum(1 - np.linalg.norm(points - tip, axis=1, keepdims=True) / (0.1 * size), 0)
    return Mesh(points + pull * 0.03 * size * tip / np.linalg.norm(tip), mesh.faces)


CHANGES: dict[str, Callable[[Mesh], Mesh]] = {
    "none": lambda mesh: mesh,
    "half of the faces subdivided": partly_subdivided,
    "decimated to half": decimated,
    "vertices clustered at 1%": clustered,
    "mirrored": lambda mesh: Mesh(mesh.vertices * [-1, 1, 1], mesh.faces),
    "one end pulled out": edited,
}


def moved(mesh: Mesh, generator: np.random.Generator) -> Mesh:
    points = mesh.vertices / diagonal(mesh) + generator.normal(size=3)
    points = Rotation.from_quat(generator.normal(size=4)).apply(points)
    return Mesh(points * 10 ** generator.uniform(-2, 2), generator.permutation(mesh.faces))


def quality(paths: list[Path], folder: Path, generator: np.random.Generator) -> None:
    changes = [list(CHANGES)[number % len(CHANGES)] for number in range(len(paths))]
    for number, (path, change) in enumerate(zip(paths, changes, strict=True)):
        mesh = read_mesh(path)
        write_mesh(mesh, folder / f"{number}-a.ply")
        write_mesh(moved(CHANGES[change](mesh), generator), folder / f"{number}-b.ply")
    kinds: dict[tuple[str, ...], str] = {}
    with redirect_stdout(StringIO()) as printed:
        run(["duplicates", str(folder), "--json"])
    for group in json.loads(printed.getvalue()):
        for pair in itertools.combinations(sorted(Path(file).stem for file in group["files"]), 2):
            kinds.setdefault(pair, group["kind"])

    found = Counter(
        (change, kinds.pop((f"{number}-a", f"{number}-b"), "missed"))
        for number, change in enumerate(changes)
    )
    print(f"| change | {' | '.join(KINDS)} | missed |\n|{' --- |' * (len(KINDS) + 2)}")
    for change in CHANGES:
        counts = (str(found[change, kind]) for kind in (*KINDS, "missed"))
        print(f"| {change} | {' | '.join(counts)} |")
    planted = len(paths) - sum(found[change, "missed"] for change in CHANGES)
    print(f"\nFound {planted} of {len(paths)}. Pairs of files from different meshes: {len(kinds)}")
    sources = {(*sorted(int(name[:-2]) for name in pair), kind) for pair, kind in kinds.items()}
    for first, second, kind in sorted(sources):
        print(f"  {kind}: {paths[first].name} {paths[second].name}")


def speed(
    paths: list[Path], folder: Path, generator: np.random.Generator, sizes: list[int]
) -> None:
    """The meshes are stretched at random to make as many shapes. Every tenth file is a copy."""
    print("| files | CPU seconds | ms a file | memory |\n| --- | --- | --- | --- |")
    for before, size in itertools.pairwise([0, *sorted(sizes)]):
        for number in range(before, size):
            if number == before or number % 10 != 9:
                mesh = read_mesh(paths[generator.integers(len(paths))])
                mesh = Mesh(mesh.vertices * generator.uniform(0.6, 1.4, 3), mesh.faces)
            write_mesh(moved(mesh, generator), folder / f"{number}.ply")
        start = cpu_seconds_of_commands()
        _, memory = command(LIGHTNING, "duplicates", folder, "--json")
        seconds = cpu_seconds_of_commands() - start
        print(f"| {size:,} | {seconds:.3g} | {1000 * seconds / size:.2g} | {memory} |", flush=True)


def cpu_seconds_of_commands() -> float:
    return os.times().children_user + os.times().children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", type=Path)
    parser.add_argument("--shapes", type=int, default=300, help="how many meshes get a copy")
    parser.add_argument("--sizes", type=int, nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    generator = np.random.default_rng(options.seed)
    paths = find_files(options.meshes, MESH_SUFFIXES)
    paths = [paths[place] for place in generator.permutation(len(paths))]
    with tempfile.TemporaryDirectory() as folder:
        quality(paths[: options.shapes], Path(folder, "planted"), generator)
        if options.sizes:
            speed(paths, Path(folder, "stretched"), generator, options.sizes)


if __name__ == "__main__":
    main()
