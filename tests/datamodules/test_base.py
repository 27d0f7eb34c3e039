import json
from dataclasses import replace

import pytest
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.cli import LightningCLI

from shapelight import datamodules
from shapelight.datamodules import Needs, ShapeData, ToyShapes
from shapelight.datamodules.sampler import Request
from shapelight.support.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*does not have many workers")

STAGES = [Needs(views=0, voxels=True), Needs(views=1), Needs(views=2, voxels=True)]


class Recorder(LightningModule):
    """Needs something else in each epoch, and keeps what it gets."""

    all_needs = Needs(voxels=True)

    def __init__(self, stages: int = 3):
        super().__init__()
        self.stages = STAGES[-stages:]
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.trained, self.evaluated = [], []

    def needs(self, training):
        return self.stages[self.current_epoch % len(self.stages)] if training else Needs(views=3)

    def training_step(self, batch):
        self.trained.append((self.current_epoch, {k: v.tolist() for k, v in batch.items()}))
        return self.weight**2

    def validation_step(self, batch):
        self.evaluated.append(batch)

    def predict_step(self, batch, batch_idx, dataloader_idx):
        return batch["index"]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def toys(**settings):
    small = {"classes": ["chair", "mug"], "shapes_per_class": 9, "image_size": 12, "resolution": 4}
    return ToyShapes(**small | {"batch_size": 4} | settings)


def trainer(**settings):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return Trainer(accelerator="cpu", **quiet | {"enable_checkpointing": False} | settings)


def fitted(data, ckpt_path=None, stages=3, **settings):
    module = Recorder(stages)
    trainer(**{"max_epochs": 3} | settings).fit(module, data, ckpt_path=ckpt_path)
    return module


def test_batches_follow_the_module_whatever_the_workers():
    module = fitted(toys())
    assert len(module.trained) == 9
    for epoch, batch in module.trained:
        assert ("voxels" in batch) == STAGES[epoch].voxels
        assert len(batch.get("images", [[]])[0]) == STAGES[epoch].views
    assert all(batch["images"].shape[1:] == (3, 1, 12, 12) for batch in module.evaluated)
    assert fitted(toys(num_workers=2)).trained == module.trained


@pytest.mark.parametrize("workers", [0, 1])
def test_a_resumed_fit_gets_the_batches_of_an_unbroken_one(tmp_path, workers):
    saver = ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1, save_on_train_epoch_end=True)
    unbroken = fitted(toys(), stages=1, callbacks=[saver], enable_checkpointing=True)
    resumed = fitted(toys(num_workers=workers), tmp_path / "epoch=0.ckpt", stages=1)
    assert resumed.trained == unbroken.trained[3:]


def test_overfitting_repeats_its_batches():
    module = fitted(toys(), overfit_batches=1)
    assert len(module.trained) == 3
    assert len({tuple(batch["index"]) for _, batch in module.trained}) == 1


def test_predicting_goes_through_every_split_in_order():
    data = toys(batch_size=3)
    seen = [torch.cat(batches).tolist() for batches in trainer().predict(Recorder(), data)]
    assert seen == [list(range(len(data.shapes(split)))) for split in ("train", "val", "test")]


def test_a_shapes_views_and_draws_depend_on_seed_epoch_and_index_alone():
    data = toys()
    every = data.fetch("train", range(8), Needs())["views"]
    dataset = data.train_dataloader().dataset
    batch = dataset[Request(list(range(8)), Needs(views=2), (0, 1))]
    alone = dataset[Request([5], Needs(views=2), (0, 1))]
    later = dataset[Request(list(range(8)), Needs(views=2), (0, 2))]
    for key in ("views", "draws"):
        assert torch.equal(alone[key][0], batch[key][5])
        assert not torch.equal(later[key], batch[key])
    assert len(batch["draws"].unique()) == batch["draws"].numel()
    assert (batch["views"][:, :, None] == every[:, None]).flatten(3).all(3).any(2).all()


def test_loaders_without_a_module_give_what_is_prepared_and_leave_torchs_seed_alone():
    data = toys()
    state = torch.get_rng_state()
    assert set(next(iter(data.train_dataloader()))) == {"index", "label", "views", "draws"}
    data.prepare(Needs(voxels=True))
    assert set(next(iter(data.val_dataloader()))) == {"index", "label", "views", "voxels"}
    plain = list(data.loader("train", Needs(views=0, voxels=True)))
    assert set(plain[0]) == {"index", "label", "voxels"}
    assert torch.cat([batch["index"] for batch in plain]).tolist() == list(range(10))
    assert torch.equal(torch.get_rng_state(), state)


def test_built_in_shapes_are_symmetric_and_far_from_their_mean():
    data = ToyShapes(shapes_per_class=6)
    grids = torch.cat([b["voxels"] for b in data.loader("train", Needs(0, voxels=True))]).bool()

    def iou(other):
        return ((grids & other).sum((1, 2, 3)) / (grids | other).sum((1, 2, 3))).mean()

    assert iou(grids.flip(3)) > 0.97
    assert iou(grids.float().mean(0) > 0.3) < 0.4
    assert len(json.loads(json.dumps(data.describe()))["classes"]) == 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch_size": 0}, "batch_size is 0"),
        ({"val_fraction": 1}, "val_fraction is 1"),
        ({"crop": 128}, "crop is 128"),
        ({"resolution": 1024}, "resolution is 1024; use 1 to"),
        ({"rig": "rign12"}, "ring12"),
        ({"classes": []}, "classes is empty"),
        ({"shapes_per_class": 0}, "shapes_per_class is 0"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        ToyShapes(**settings)


def test_more_views_than_the_rig_has_and_an_empty_split_are_errors():
    with pytest.raises(InputError, match="asks for 13 views"):
        toys().prepare(Needs(views=13))
    with pytest.raises(InputError, match="has no test shapes"):
        toys(test_fraction=0).test_dataloader()


@pytest.mark.parametrize("name", ["ToyShapes", "ModelNet", "ShapeNet", "McGill", "ShapeFolder"])
def test_lightning_cli_builds_each_without_touching_a_file(name, empty_cache, monkeypatch):
    monkeypatch.setattr("sys.argv", ["lightning"])
    arguments = [f"--data={name}", "--data.root=missing", "--data.augment.mirror=z"]
    options = {"subclass_mode_data": True, "run": False, "seed_everything_default": False}
    data = LightningCLI(Recorder, ShapeData, args=arguments, **options).datamodule
    assert type(data) is getattr(datamodules, name)
    assert data.augment.mirror == "z"
    assert not list(empty_cache.iterdir())


class Measured(ToyShapes):
    def find_shapes(self, wanted):
        found = super().find_shapes(wanted)
        shapes = [
            replace(shape, targets={"volume": at / 2, "corner": [at, 0, 1]})
            for at, shape in enumerate(found.shapes)
        ]
        return replace(found, shapes=shapes)


def test_a_subclass_puts_its_own_targets_into_batches():
    data = Measured(classes=["chair", "mug"], shapes_per_class=5, image_size=12)
    batch = data.on_after_batch_transfer(next(iter(data.train_dataloader())), 0)
    ids = [shape.id for shape in data.collection.shapes]
    places = [ids.index(data.shapes("train")[at].id) for at in batch["index"]]
    assert batch["volume"].dtype == torch.float32
    assert batch["volume"].tolist() == [at / 2 for at in places]
    assert batch["corner"].tolist() == [[at, 0, 1] for at in places]


def test_a_models_classes_are_matched_by_name_and_unknown_ones_follow():
    data = toys(classes=["chair", "mug", "plane"])
    before = data.describe()["ids"]
    data.use_classes(["Airplane", "bolt", "chair"])
    assert data.spec.classes == ["Airplane", "bolt", "chair", "mug"]
    assert data.describe()["ids"] == before
    assert data.fetch("test", range(6), Needs(views=0))["label"].tolist() == [2, 2, 3, 3, 0, 0]
    assert data.describe()["counts"]["test"] == {"Airplane": 2, "bolt": 0, "chair": 2, "mug": 2}
