"""The baselines for loading and training, as a competent paper repository writes them."""

import math
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from shapelight.models import VoxelDecoder, VoxelEncoder
from shapelight.models.classic_cnns import PaperCNN

NORMALISE = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


class ViewFiles(Dataset):
    """Twelve PNGs a shape."""

    def __init__(self, root: Path) -> None:
        self.first_views = sorted(root.glob("*/train/*_001.png"))
        self.classes = sorted(path.name for path in root.iterdir())
        self.transform = transforms.Compose([transforms.ToTensor(), NORMALISE])

    def __len__(self) -> int:
        return len(self.first_views)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        first = self.first_views[index]
        paths = [first.with_name(f"{first.stem[:-3]}{view:03}.png") for view in range(1, 13)]
        views = [self.transform(Image.open(path).convert("RGB")) for path in paths]
        return torch.stack(views), self.classes.index(first.parents[1].name)


class RenderingFiles(Dataset):
    """One RGBA PNG and one binvox file a sample, in 3D-R2N2's layout."""

    def __init__(self, root: Path, images: bool = True) -> None:
        self.root, self.images = root, images
        self.grids = sorted(root.glob("ShapeNetVox32/*/*/model.binvox"))
        self.transform = transforms.Compose(
            [
                transforms.RandomCrop(128),
                transforms.Resize(224),
                transforms.ColorJitter(0.2, 0.2, 0.2),
                transforms.ToTensor(),
                NORMALISE,
            ]
        )

    def __len__(self) -> int:
        return len(self.grids)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        path = self.grids[index]
        runs = np.frombuffer(path.read_bytes().split(b"data\n", 1)[1], np.uint8)
        grid = np.repeat(runs[::2], runs[1::2]).reshape(32, 32, 32).transpose(0, 2, 1)
        image = torch.empty(0)
        if self.images:
            folder = self.root / "ShapeNetRendering" / path.parents[1].name / path.parent.name
            picture = Image.open(folder / "rendering" / f"{np.random.randint(24):02}.png")
            background = Image.new("RGBA", picture.size, (*np.random.randint(225, 256, 3), 255))
            image = self.transform(Image.alpha_composite(background, picture).convert("RGB"))
        return image, torch.from_numpy(grid.astype(np.float32))


class SampledContours(nn.Module):
    """`grid_sample` for each view, then a sum. The sampling grids are made once."""

    def __init__(self) -> None:
        super().__init__()
        grids = []
        for elevation, rotation in (0, 45), (0, 90), (0, 135), (90, 90):
            ce, se = math.cos(math.radians(elevation)), math.sin(math.radians(elevation))
            cr, sr = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
            turn = torch.tensor([[cr, 0, sr], [0, 1, 0], [-sr, 0, cr]])
            tilt = torch.tensor([[1, 0, 0], [0, ce, se], [0, -se, ce]])
            affine = functional.pad((turn @ tilt).flip(0, 1), (0, 1))[None]
            grids.append(functional.affine_grid(affine, [1, 1, 32, 32, 32], align_corners=False))
        self.register_buffer("grids", torch.stack(grids))

    def forward(self, occupancy: Tensor) -> Tensor:
        turned = [
            functional.grid_sample(
                occupancy[:, None], grid.expand(len(occupancy), -1, -1, -1, -1), align_corners=False
            )
            for grid in self.grids
        ]
        return 1 - torch.exp(-torch.cat([each.sum(4) for each in turned], dim=1))

    def loss(self, predicted: Tensor, truth: Tensor) -> Tensor:
        return (self(predicted) - self(truth)).flatten(1).norm(dim=1).mean()


def seconds_per_shape(
    data: Dataset,
    batch_size: int,
    device: str,
    optimizer: torch.optim.Optimizer,
    loss: Callable[[Tensor, Tensor], Tensor],
) -> float:
    """Times the second epoch, after its first step."""
    on_gpu = device == "cuda"
    torch.backends.cudnn.benchmark = True
    workers = min(12, (os.cpu_count() or 1) - 1) * on_gpu
    loader = DataLoader(
        data, batch_size, True, num_workers=workers, pin_memory=on_gpu, persistent_workers=on_gpu
    )
    for _ in range(2):
        shapes = 0
        for step, (inputs, targets) in enumerate(loader):
            optimizer.zero_grad()
            value = loss(
                inputs.to(device, non_blocking=True), targets.to(device, non_blocking=True)
            )
            value.backward()
            optimizer.step()
            if step in (0, len(loader) - 1):
                value.item()
            if step == 0:
                start = time.perf_counter()
            else:
                shapes += len(inputs)
        seconds = time.perf_counter() - start
    return seconds / shapes


def train_mvcnn(root: Path, backbone: str, batch_size: int, device: str) -> list[float]:
    data = ViewFiles(root)
    if backbone == "lmpf_cnn":
        layers = list(PaperCNN(3))
        first, second, width = nn.Sequential(*layers[:5]), layers[5:], 4096
    else:
        first, second = timm.create_model(backbone, num_classes=0), []
        width = first.num_features
    head = nn.Sequential(*second, nn.Linear(width, len(data.classes)))
    fusion = nn.Parameter(torch.tensor([1.0, 0.0], device=device))
    parameters = [*first.to(device).parameters(), *head.to(device).parameters(), fusion]

    def loss(views: Tensor, labels: Tensor) -> Tensor:
        features = first(views.flatten(0, 1)).unflatten(0, views.shape[:2])
        pooled = fusion[0] * features.max(1).values + fusion[1] * features.mean(1)
        return functional.cross_entropy(head(pooled), labels)

    return [seconds_per_shape(data, batch_size, device, _sgd(parameters), loss)]


def train_mgnet(root: Path, backbone: str, batch_size: int, device: str) -> list[float]:
    """Each stage loads and runs only what its losses need."""
    encoder, decoder, contours = VoxelEncoder(), VoxelDecoder(), SampledContours().to(device)
    decoder.levels[-1] = nn.ConvTranspose3d(32, 1, 4, 2, 1)
    image_encoder = nn.Sequential(
        net := timm.create_model(backbone, num_classes=0),
        nn.Linear(net.num_features, 1024),
        nn.ReLU(),
        nn.Linear(1024, 128),
        nn.LayerNorm(128, elementwise_affine=False),
    )
    for network in (encoder, decoder, image_encoder):
        network.to(device, memory_format=torch.contiguous_format)

    def encode(grids: Tensor) -> Tensor:
        return functional.layer_norm(encoder.head(encoder.levels(grids[:, None]).flatten(1)), [128])

    def decoding_loss(codes: Tensor, grids: Tensor) -> Tensor:
        logits = decoder.levels(decoder.seed(codes).view(-1, 256, 2, 2, 2))[:, 0]
        entropy = functional.binary_cross_entropy_with_logits(logits, grids, reduction="sum")
        return 0.9 * entropy / len(grids) + 0.8 * contours.loss(logits.sigmoid(), grids)

    def autoencoder(_: Tensor, grids: Tensor) -> Tensor:
        return decoding_loss(encode(grids), grids)

    def image(images: Tensor, grids: Tensor) -> Tensor:
        with torch.no_grad():
            target = encode(grids)
        return (image_encoder(images) - target).norm(dim=1).mean()

    def joint(images: Tensor, grids: Tensor) -> Tensor:
        codes = image_encoder(images)
        return (codes - encode(grids)).norm(dim=1).mean() + decoding_loss(codes, grids)

    times = []
    for loss, learning in [
        (autoencoder, [encoder, decoder]),
        (image, [image_encoder]),
        (joint, [encoder, decoder, image_encoder]),
    ]:
        encoder.train(encoder in learning)
        data = RenderingFiles(root, images=loss is not autoencoder)
        optimizer = _sgd(nn.ModuleList(learning).parameters())
        times.append(seconds_per_shape(data, batch_size, device, optimizer, loss))
    return times


def _sgd(parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
    return torch.optim.SGD(parameters, 1e-5, momentum=0.9)
