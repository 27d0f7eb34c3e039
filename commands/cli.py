"""LightningCLI, set up for our tasks: it types a config and builds what the config names."""

import re
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from ..datamodules import ShapeData
from ..lightning_modules import TaskModule
from ..lightning_modules.checkpoint import read_checkpoint
from ..support.errors import InputError
from .config import TOP_KEYS, Config, Layers

TRAINER_DEFAULTS = {
    "devices": 1,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 20,
    "enable_model_summary": False,
}


class ShapeCLI(LightningCLI):
    """Builds `model` and `datamodule`. `instantiate_trainer` waits until there is a run folder."""

    model: TaskModule
    datamodule: ShapeData

    def __init__(self, command: str, arguments: list[str]) -> None:
        self._layered, self._passed_on = _layer(arguments)
        super().__init__(
            TaskModule,
            ShapeData,
            subclass_mode_model=True,
            subclass_mode_data=True,
            save_config_callback=None,
            seed_everything_default=0,
            trainer_defaults=TRAINER_DEFAULTS,
            parser_kwargs={"prog": f"lightning {command}", "exit_on_error": False},
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.description = (
            "--config takes a file, or a shipped config such as quickstart/mvcnn. "
            "Options beat configs, which beat the settings in --ckpt_path."
        )
        for option, text in {
            "ckpt_path": "The checkpoint to resume or to evaluate.",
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
        try:
            self.config_init = self.parser.instantiate(self.config)
        except ValueError as error:
            raise _own_error(error) from None
        self.model, self.datamodule = self.config_init.model, self.config_init.data

    def path(self, option: str) -> Path | None:
        return Path(self.config[option]).expanduser() if self.config[option] else None

    def settings(self) -> Config:
        """The whole config, without what ties it to one run folder."""
        config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        config["model"]["init_args"]["stages"] = self.model.hparams.stages
        return {key: config[key] for key in TOP_KEYS if key not in ("run_dir", "ckpt_path")}


def _layer(arguments: list[str]) -> tuple[Layers, list[str]]:
    """The layered config, and the arguments left for jsonargparse, such as the trainer's."""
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

    layers = Layers()
    if checkpoint := dict(options).get("ckpt_path"):
        layers.add_checkpoint(read_checkpoint(checkpoint))
    for file in files:
        layers.add_file(file)
    for key, text in options:
        layers.add_option(key, text)
    return layers, passed_on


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
