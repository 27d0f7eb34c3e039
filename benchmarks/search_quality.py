"""How well an index finds and labels shapes: `python -m benchmarks.search_quality TRIAL DATA`.

poses     the Princeton Shape Benchmark's training half, turned at random and upright
photos    a folder with meshes/, and photos.csv with the columns image and mesh
few_shot  ModelNet10, with five examples a class; beside a --ckpt_path trained on those
unseen    a folder for each class, none of which the --ckpt_path has seen
"""

import argparse
import csv
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial.transform import Rotation

from shapelight import inference
from shapelight.commands.index import chosen_describer
from shapelight.geometry import Mesh, read_mesh, write_mesh
from shapelight.inference import IndexClassifier, ShapeIndex, update_index
from shapelight.inference.diffusion import euclidean
from shapelight.inference.index_store import open_store
from shapelight.inference.labelling import UNKNOWN, index_labels
from shapelight.metrics.scores import score_rows
from shapelight.support.cla import read_cla

from .measure import sized

EXAMPLES = 5


def indexed(folder: Path, name: str, options: argparse.Namespace, photos: bool) -> ShapeIndex:
    describer = chosen_describer(None, options.backbone, options.weights)
    start, processor = time.perf_counter(), time.process_time()
    update = update_index(folder, options.work / name, describer, photos=photos)
    if count := update.described:
        clock, used = time.perf_counter() - start, time.process_time() - processor
        print(f"{count} shapes, each {1e3 * clock / count:.0f} ms, {1e3 * used / count:.0f} of CPU")
    print(*update.problems, sep="\n", end="")
    return ShapeIndex(options.work / name)


def poses(options: argparse.Namespace) -> None:
    cla, turned = next(options.data.rglob("train.cla")), options.work / "turned"
    random = np.random.default_rng(1)
    for path in [] if turned.exists() else sorted(options.data.rglob("*.off")):
        mesh, turn = read_mesh(path), Rotation.from_quat(random.normal(size=4)).as_matrix()
        write_mesh(Mesh(mesh.vertices @ turn, mesh.faces), turned / f"{path.stem}.ply")
    for pose, folder in ("turned", turned), ("upright", options.data):
        index = indexed(folder, f"{pose}-index", options, photos=False)
        classes, labels = index_labels(index.root, index.names, cla)
        scores = score_rows(index.distance_rows(), labels, classes)
        print(f"{pose}, all classes:", *(f"{key} {scores[key]:.3f}" for key in ("nn", "ft", "dcg")))
        # Each half's queries still search among all shapes.
        halves = chosen_half(cla, classes)
        for name, half in ("chosen on", halves), ("the rest", ~halves):
            sizes, names = np.bincount(labels[labels >= 0])[half], np.array(classes)[half]
            nn, ft = (
                np.average([scores[f"{key}/{each}"] for each in names], weights=sizes)
                for key in ("nn", "ft")
            )
            print(f"  {name}, {sizes.sum()} queries: nn {nn:.3f} ft {ft:.3f}", flush=True)


def chosen_half(cla: Path, classes: list[str]) -> np.ndarray:
    """Every second class, in the file's order. The settings were chosen on these."""
    listed = read_cla(cla)
    return np.isin(classes, [listed.class_names[each] for each in np.unique(listed.labels)[::2]])


def photos(options: argparse.Namespace) -> None:
    index = indexed(options.data / "meshes", "photos-index", options, photos=True)
    with (options.data / "photos.csv").open() as file:
        rows = list(csv.DictReader(file))
    ranks = []
    for row in rows:
        photo = options.data / row["image"]
        mask = options.masks and options.masks / f"{photo.stem}.png"
        found = [f"meshes/{each.name}" for each in index.search_pictures([photo], 5, [mask])]
        ranks.append([*found, row["mesh"]].index(row["mesh"]))
    # The settings were chosen on every second photo.
    for name, part in ("all", ranks), ("chosen on", ranks[::2]), ("the rest", ranks[1::2]):
        first, five = (np.mean(np.array(part) < top) for top in (1, 5))
        print(f"{name}, {len(part)} photos: first {first:.3f}, in the first five {five:.3f}")


def few_shot(options: argparse.Namespace) -> None:
    classes = sorted(folder.parent.name for folder in options.data.glob("*/train"))
    examples, kept = options.work / "examples", options.work / "examples-index"

    def choose(names: list[str]) -> None:
        shutil.rmtree(examples, ignore_errors=True)
        for name in names:
            (examples / name).mkdir(parents=True)
            for path in sorted(options.data.glob(f"{name}/train/*.off"))[:EXAMPLES]:
                shutil.copy(path, examples / name)

    choose(classes)
    index = indexed(examples, kept.name, options, photos=True)
    tests = sorted(options.data.glob("*/test/*.off"))
    truth = np.array([path.parents[1].name for path in tests])
    described = [query.description for query in index.queries(tests, photos=True)]

    def labels(folder: Path) -> list[inference.Label]:
        classifier = IndexClassifier(folder)
        return [classifier.label_described(each) for each in described]

    answers = {"index": labels(kept)}
    if options.ckpt_path:
        answers["checkpoint"] = list(inference.Classifier(options.ckpt_path).label_all(tests))
    for name, given in answers.items():
        likeliest = np.mean(truth == [next(iter(each.classes)) for each in given])
        named = np.mean(truth == [each.name for each in given])
        print(f"{name}: accuracy {likeliest:.3f}, or {named:.3f} with unknown counted as wrong")

    random, figures = np.random.default_rng(0), []
    for _ in range(sized(10, 1)):
        choose(known := random.permutation(classes)[sized(3, 1) :].tolist())
        fewer = shutil.copytree(kept, options.work / "fewer-index", dirs_exist_ok=True)
        update_index(examples, fewer)
        given, is_known = labels(fewer), np.isin(truth, known)
        sure = np.array([each.confidence for each in given])
        refused = np.array([each.name == UNKNOWN for each in given])
        area = np.mean(sure[is_known, None] > sure[~is_known])
        figures.append((area, refused[is_known].mean(), refused[~is_known].mean()))
    (area, wrongly, rightly), areas = np.mean(figures, 0), np.array(figures)[:, 0]
    print(f"classes left out: AUROC {area:.3f}, from {areas.min():.3f} to {areas.max():.3f}")
    print(f"called unknown: {rightly:.3f} of the strangers, and {wrongly:.3f} of the others")


def unseen(options: argparse.Namespace) -> None:
    folder = options.work / "unseen-index"
    update_index(options.data, folder, inference.Describer.from_checkpoint(options.ckpt_path))
    index = ShapeIndex(folder)
    classes, labels = index_labels(index.root, index.names, None)
    with open_store(folder) as store:
        features = store.arrays("descriptor")
    plain = [euclidean(features @ features.T)]
    for name, rows in ("plain features", plain), ("index", index.distance_rows()):
        scores = score_rows(rows, labels, classes)
        print(f"{name}:", *(f"{key} {scores[key]:.3f}" for key in ("nn", "ft", "map")))


def main() -> None:
    trials = {trial.__name__: trial for trial in (poses, photos, few_shot, unseen)}
    parser = argparse.ArgumentParser(
        None, None, __doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("trial", choices=trials)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, help="keeps the indexes for a later run")
    parser.add_argument("--masks", type=Path, help="STEM.png for each photo, as found before")
    parser.add_argument("--ckpt_path", type=Path)
    parser.add_argument("--backbone")
    parser.add_argument("--weights", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        options.work = options.work or Path(folder)
        trials[options.trial](options)


if __name__ == "__main__":
    main()
