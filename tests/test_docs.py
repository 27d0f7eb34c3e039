"""The manual's commands and Python, as printed, on small files with the names that it uses."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

import drawn
import layouts
import pytest
import torch
from runs import checkpoint, flags, lightning

from shapelight.commands.cli import ShapeCLI
from shapelight.commands.config import shipped_configs
from shapelight.commands.study_file import shipped_studies

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TESTED_APART = ("README.md", "configs.md")
EXAMPLE = re.compile("^    lightning |^```python", re.M)
BLOCKS = re.compile(r"^```(\w*)\n(.*?)^```|((?:^ {4}[^\n]*\n)+)", re.M | re.S)
# A placeholder in capitals; a download, a cluster or a browser; and what test_example.py runs.
CANNOT_RUN = re.compile(r"[A-Z]{3}| paper/|--data\.download|^lightning app|--import")
SMALL = {
    "data.image_size": 32,
    "data.batch_size": 4,
    "model.backbone": "test_resnet",
    "model.pretrained": "false",
    "trainer.limit_train_batches": 1,
}


def commands(block):
    return re.findall(r"^ {4}(lightning .*)", block.replace("\\\n", " "), re.M)


@pytest.fixture
def files(tmp_path, monkeypatch, multi_task_run, undrawn):
    monkeypatch.chdir(tmp_path)
    layouts.write_folders(Path("meshes"), "{cls}/{name}.off", ("chair", "lamp"), train=10)
    layouts.write_shape(Path("query.stl"), "chair_99")
    layouts.write_shape(Path("chair.off"), "chair_98")
    rows = [f"{path},{path.parent.name}\n" for path in sorted(Path("meshes").glob("*/*"))]
    Path("shapes.csv").write_text("".join(["mesh,class\n", *rows]))
    Path("photos").mkdir()
    for name in ("photo.jpg", "side.jpg", "front.png", "photos/a.png", "photos/b.jpg"):
        drawn.on("skyblue", drawn.chair()).save(name)
    drawn.chair().getchannel("A").save("mask.png")
    saved = torch.load(checkpoint(multi_task_run))
    saved["state_dict"]["network.decoder.fine.3.bias"] += 2.4  # So that it sees some shape.
    torch.save(saved, "model.ckpt")


def shrinking(command, arguments, weights):
    if command == "index" and "--ckpt_path" not in arguments:
        return flags({"backbone": "test_resnet", "weights": weights})
    if command == "study":
        return flags(SMALL | {"seeds": "0,1", "data.shapes_per_class": 6})
    if command != "fit":
        return []
    stages = ShapeCLI("fit", arguments).model.schedule.stages
    return flags(SMALL | {f"model.stages.{name}.epochs": 1 for name in stages})


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in TESTED_APART and EXAMPLE.search(page.read_text())],
    ids=lambda page: page.name,
)
def test_the_examples_that_need_no_download_run(page, files, tiny_weights):
    for language, text, indented in BLOCKS.findall(page.read_text()):
        # The lines of a block build on each other.
        for line in takewhile(lambda line: not CANNOT_RUN.search(line), commands(indented)):
            _, command, *arguments = shlex.split(line, comments=True)
            lightning(command, *arguments, *shrinking(command, arguments, tiny_weights))
            outputs = re.findall(r"--(?:out|html|csv|run_dir) (\S+)", line)
            assert [name for name in outputs if not Path(name).exists()] == []
        if language == "python" and text.startswith(("from ", "import ")):
            exec(text, {})
        elif named := re.match(r"# (\S+\.yaml)\n", text):
            Path(named[1]).write_text(text)


def test_the_python_example_trains_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/configs.md").read_text(), re.S)
    names = {}
    exec(example, names)
    assert names["model"].results["test/accuracy"] > 1 / 6
    assert (tmp_path / "checkpoints/best.ckpt").exists()


def test_the_other_commands_have_the_options_that_they_show(capsys):
    lines = [line for page in PAGES for line in commands(page.read_text())]
    for command in {line.split()[1] for line in lines if CANNOT_RUN.search(line)}:
        with pytest.raises(SystemExit):
            lightning(command, "--help")
        known = re.findall(r"--\w+", capsys.readouterr().out)
        known += ["--import", "--data", "--model", "--trainer"]  # A study hands the last three on.
        for line in (line for line in lines if line.split()[1] == command):
            assert set(re.findall(r"--\w+", line)) <= set(known), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_they_name_only_files_headings_and_configs_that_exist(page):
    text = page.read_text()
    for file, heading in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]
    configs = re.findall(r"(?<![\w/])((?:quickstart|cpu|paper|best)/\w+)[` \n]", text)
    assert set(configs) <= {*shipped_configs(), *shipped_studies()}
