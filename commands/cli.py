"""LightningCLI, set up for our tasks: it types a config and builds what the config names."""

import re
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError
from lightning import Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from ..datamodules import ShapeData
from ..lightning_modules import ShapeModule
from ..models.checkpoint import Saved, read_checkpoint
from ..support.classes import plain
from ..support.errors import InputError
from .config import TOP_KEYS, Config, Layers, with_whole_paths
from .hardware import check_served

TRAINER_DEFAULTS = {
    "devices": 1,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 20,
    "enable_model_summary": False,
}


class RunTrainer(Trainer):
    """Its root folder can be set later: ranks learn the run's folder only once DDP is up."""

    folder: str | None = None

    @property
    def default_root_dir(self) -> str:
        return self.folder or super().default_root_dir


class ShapeCLI(LightningCLI):
    """Builds `model` and `datamodule`. `instantiate_trainer` waits until there is a run folder."""

    model: ShapeModule
    datamodule: ShapeData

    def __init__(self, command: str, arguments: list[str]) -> None:
        self._layered, self._passed_on, self.saved = _layer(command, arguments)
        super().__init__(
            ShapeModule,
            ShapeData,
            subclass_mode_model=True,
            subclass_mode_data=True,
            save_config_callback=None,
            seed_everything_default=0,
            trainer_class=RunTrainer,
            trainer_defaults=TRAINER_DEFAULTS,
            parser_kwargs={"prog": f"lightning {command}", "exit_on_error": False},
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.description = (
            "--config takes a file, or a shipped config such as quickstart/mvcnn. "
            "--import takes a file or module with your own classes. --optimizer and --lr_scheduler "
            "take any of torch's. Options beat configs, which beat the settings in --ckpt_path."
        )
        for option, text in {
            "ckpt_path": "The checkpoint to resume or evaluate. `last` is the latest in --run_dir; "
            "if there is none yet, a fit starts there.",
            "run_dir": "The run folder, in place of runs/NAME/TIMESTAMP.",
            "name": "NAME in the run folder's path. The default is the config's name.",
            "method": "The name of this run's row in `lightning report`.",
        }.items():
            parser.add_argument(f"--{option}", type=str | None, help=text)
        parser.add_argument("--json", action="store_true", help="Print the results as JSON.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        try:
            if any(argument.endswith(("-h", "help")) for argument in self._passed_on[:1]):
                parser.parse_args(self._passed_on)
            self.config = parser.parse_object(self._layered.finished())
            self.config = parser.parse_args(self._passed_on, namespace=self.config)
        except ArgumentError as error:
            raise InputError(_shortened(str(error))) from error

    def instantiate_classes(self) -> None:
        check_served(self.config.trainer)
        try:
            self.config_init = self.parser.instantiate(self.config)
        except ValueError as error:
            raise _own_error(error) from None
        self.model, self.datamodule = self.config_init.model, self.config_init.data

    @property
    def starts_or_resumes(self) -> bool:
        """Whether it was given `--ckpt_path last`, and found none."""
        return self._layered.starts_or_resumes

    def was_typed(self, key: str) -> bool:
        """Whether an option or a config gives this setting of the data, beside a checkpoint."""
        return key in self._layered.typed_data

    def path(self, option: str) -> Path | None:
        return Path(self.config[option]).expanduser() if self.config[option] else None

    def settings(self) -> Config:
        """The whole config, without what ties it to one run folder."""
        config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        model, data = config["model"].setdefault("init_args", {}), config["data"]
        model |= {key: each for key, each in self.model.arguments.items() if key in model}
        data["init_args"] = with_whole_paths(data["init_args"])
        for section, built in ("model", self.model), ("data", self.datamodule):
            config[section]["class_path"] = plain(type(built))
        return {key: config[key] for key in TOP_KEYS if key not in ("run_dir", "ckpt_path")}


def _layer(command: str, arguments: list[str]) -> tuple[Layers, list[str], Saved | None]:
    """The layered config, the arguments left for jsonargparse, and the checkpoint below it all."""
    files, options, passed_on = [], [], []
    waiting = list(arguments)
    while waiting:
        argument = waiting.pop(0)
        flag, equals, text = argument.partition("=")
        key = "config" if flag == "-c" else flag.removeprefix("--")
        theirs = key.startswith(("trainer.logger", "trainer.callbacks", "trainer.strategy."))
        if theirs or key == flag or key.endswith("help") or key in ("json", "print_config"):
            passed_on.append(argument)
            continue
        if not equals and (not waiting or waiting[0].startswith("--")):
            raise InputError(f"{flag} needs a value.")
        text = text if equals else waiting.pop(0)
        if key == "config":
            files.append(text)
        else:
            options.append((key, text))

    def laid_over(layers: Layers) -> Layers:
        for file in files:
            layers.add_file(file)
        for key, text in options:
            layers.add_option(key, text)
        return layers

    # The user's own words come first: they import classes, and say where the checkpoint is.
    own = laid_over(Layers())
    if not (checkpoint := _checkpoint(command, own.config)):
        own.starts_or_resumes = own.config.pop("ckpt_path", None) == "last"
        return own, passed_on, None
    layers, saved = Layers(), read_checkpoint(checkpoint)
    layers.add_checkpoint(saved, other_data="class_path" in own.config.get("data", {}))
    layers.typed_data = own.config.get("data", {})
    laid_over(layers).config["ckpt_path"] = str(checkpoint)
    return layers, passed_on, saved


def _checkpoint(command: str, config: Config) -> Path | None:
    given, folder = config.get("ckpt_path"), config.get("run_dir")
    if given != "last":
        return None if given in (None, "null") else Path(str(given))
    if command != "fit" or folder in (None, "null"):
        raise InputError(
            "--ckpt_path last is for `fit` with --run_dir. Give the checkpoint's path."
        )
    last = Path(str(folder), "checkpoints", "last.ckpt").expanduser()
    return last if last.exists() else None


def _shortened(message: str) -> str:
    """jsonargparse's tree of causes as one line."""
    keys = re.findall(r'Parser key "([^"]+)"', message)
    causes = [line.strip(" -") for line in message.splitlines()]
    telling = ("Expected", "the following", "Key ", "Option ")
    expected = [line for line in causes if line.startswith(telling) and "NoneType" not in line]
    if not keys or not expected:
        return message
    cause = re.sub(r"<class '(\w+)'>|typing\.", r"\1", "; ".join(dict.fromkeys(expected)))
    return f"Bad value for {'.'.join(keys)}. {cause}"


def _own_error(error: BaseException) -> BaseException:
    """The InputError that jsonargparse has wrapped, if it has."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, InputError):
        cause = cause.__cause__
    return cause or error
