"""Made-up runs, and `lightning report` on them."""

import itertools
import json

import pytest
import yaml

from shapelight.commands.main import run
from shapelight.reports import paper


@pytest.fixture
def add_run(tmp_path):
    numbers = itertools.count()

    def add_run(method, scores, seed=0, model=(), data=(), counts=paper.COUNTS, **split):
        """`scores` is an IoU for each class, or the mAP of a run on two classes."""
        folder = tmp_path / "runs" / "name" / f"{next(numbers):03}"
        folder.mkdir(parents=True)
        if isinstance(scores, dict):
            classes, results = list(scores), {}
            for threshold, (name, iou) in itertools.product((0.1, 0.3, 0.5), scores.items()):
                results[f"test/iou@{threshold}/{name}"] = iou + 0.3 - threshold
                results[f"test/mean_shape_iou@{threshold}/{name}"] = 0.2
        else:
            classes, results = split.pop("classes", ["chair", "sofa"]), {"test/map": scores}
        places = {"root": str(folder), "num_workers": seed, "split_seed": seed, "classes": classes}
        results |= split.pop("results", {})
        config = {
            "trainer": split.pop("trainer", {}),
            "method": method,
            "name": "unnamed",
            "run_dir": str(folder),
            "seed_everything": seed,
            "model": {"class_path": "Model", "init_args": {"lr": 0.1, **dict(model)}},
            "data": {"class_path": "Data", "init_args": {"resolution": 32, **places, **dict(data)}},
        }
        split = {
            "format_version": 1,
            "source": "3D-R2N2 renderings",
            "split": "pix2vox",
            "split_seed": seed,
            "classes": classes,
            "counts": {
                part: {name: counts[name][column] for name in classes}
                for column, part in enumerate(["train", "test"])
            },
            "ids": {"train": [], "test": classes},
            "skipped": [],
        } | split
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        (folder / "split.json").write_text(json.dumps(split))
        (folder / "results.json").write_text(json.dumps(results))
        return folder

    return add_run


@pytest.fixture
def report(tmp_path, capsys):
    def report(*options):
        run(["report", str(tmp_path), *options])
        return capsys.readouterr()

    return report


@pytest.fixture
def tables(report):
    def tables(name, *options):
        """Each table as a map from a cell's labels and heading to its mean, spread and n."""
        return [
            {
                (*row["labels"], heading): tuple(cell.values())
                for row in table["rows"]
                for heading, cell in zip(table["headings"], row["cells"], strict=True)
                if cell
            }
            for table in json.loads(report("--table", name, "--json", *options).out)
        ]

    return tables
