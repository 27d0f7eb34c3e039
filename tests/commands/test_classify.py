import json

import numpy as np
import pytest
from layouts import mesh_of, write_folders, write_shape
from runs import checkpoint, lightning, results

from shapelight.datamodules import ToyShapes
from shapelight.geometry import Mesh, write_mesh
from shapelight.inference import Classifier
from shapelight.support.errors import InputError


def test_a_data_sets_meshes_get_the_probabilities_of_predict(mvcnn_run, tmp_path, capsys):
    lightning("predict", "--ckpt_path", checkpoint(mvcnn_run), "--run_dir", tmp_path)
    predicted = np.load(tmp_path / "predictions" / "test.npz")
    shapes = ToyShapes(classes=["chair", "lamp", "mug"], shapes_per_class=14).collection.shapes
    meshes = {shape.id: shape.mesh for shape in shapes}
    capsys.readouterr()

    files = [meshes[name] for name in predicted["ids"]]
    lightning("classify", *files, "--ckpt_path", checkpoint(mvcnn_run), "--json")
    entries = json.loads(capsys.readouterr().out)
    assert [entry["file"] for entry in entries] == files
    for entry, row in zip(entries, predicted["probabilities"], strict=True):
        assert [one["class"] for one in entry["classes"]] == [
            *predicted["classes"][(-row).argsort()]
        ]
        found = [one["probability"] for one in entry["classes"]]
        assert found == pytest.approx(sorted(row, reverse=True), abs=1e-6)


def test_up_names_the_files_up_axis(mvcnn_run, tmp_path):
    mesh, classifier = mesh_of("chair_0"), Classifier(checkpoint(mvcnn_run))
    x, y, z = mesh.vertices.T
    write_mesh(Mesh(np.stack([x, -z, y], axis=1), mesh.faces), tmp_path / "z.off")
    upright = pytest.approx(classifier(write_shape(tmp_path / "chair_0.off")), abs=1e-6)
    assert classifier(tmp_path / "z.off", up="z") == upright
    assert classifier(tmp_path / "z.off") != upright


def test_the_table_holds_the_good_files_beside_bad_ones(mvcnn_run, tmp_path, capsys):
    good = write_shape(tmp_path / "[red]chair.obj", "chair_0")
    (tmp_path / "bad.off").write_text("OFF\n3 1")
    files = tmp_path / "bad.off", tmp_path / "absent.off", good
    with pytest.raises(InputError, match=r"(?s)2 of 3 files.*bad\.off.*absent\.off"):
        lightning("classify", *files, "--ckpt_path", checkpoint(mvcnn_run), "--top=1")
    _, row = capsys.readouterr().out.splitlines()
    assert row.split()[0] == str(good)


def test_a_shape_below_the_validation_shapes_confidence_is_unknown(mvcnn_run, tmp_path, capsys):
    classifier = Classifier(checkpoint(mvcnn_run))
    mesh = write_shape(tmp_path / "chair_0.off")
    label = classifier.label(mesh)
    assert classifier.threshold > 0
    assert (label.name == "unknown") == (label.confidence < classifier.threshold)
    for threshold, name in (label.confidence + 0.01, "unknown"), (-1, next(iter(label.classes))):
        lightning("classify", mesh, "--ckpt_path", checkpoint(mvcnn_run), "--threshold", threshold)
        assert capsys.readouterr().out.splitlines()[1].split()[1] == name


def test_many_meshes_get_the_classes_that_each_gets_alone(mvcnn_run, tmp_path):
    names = [f"{cls}_{number}.off" for cls in ("chair", "lamp", "mug") for number in range(6)]
    meshes = [write_shape(tmp_path / name) for name in names]
    classifier = Classifier(checkpoint(mvcnn_run))
    for mesh, together in zip(meshes, classifier.label_all(meshes), strict=True):
        alone = classifier.label(mesh)
        assert together.name == alone.name
        assert together.classes == pytest.approx(alone.classes, abs=0.03)


def test_classes_that_a_model_never_saw_are_retrieved_by_its_plain_features(mvcnn_run, tmp_path):
    root = write_folders(tmp_path / "new", "{cls}/{name}.off", ("table", "stool"), train=3)
    model, data = (
        ("--ckpt_path", checkpoint(mvcnn_run)),
        ("--data=ShapeFolder", "--data.up=y", "--data.root", root),
    )
    lightning("test", *model, *data, "--run_dir", tmp_path / "run")
    lightning("embed", root, *model, "--out", tmp_path / "plain.npz")
    tested, plain = (np.load(tmp_path / name) for name in ("run/descriptors.npz", "plain.npz"))
    assert 0 < results(tmp_path / "run")["test/map"] <= 1
    assert (tested["descriptors"] @ plain["descriptors"].T).max(1) == pytest.approx(1, abs=1e-3)
