"""The fits that a study comes to, with each first stage that variants have in common run once."""

import json
import logging
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

from ..reports.study_folder import FIRST_STAGES, flat_settings, folder_name
from ..support.errors import InputError
from .cli import ShapeCLI
from .launchers import Fit
from .main import do_imports
from .study_file import Study

Config = dict[str, Any]


def resolve(study: Study) -> tuple[dict[str, Config], dict[str, str]]:
    """The whole config of each variant that has one, and what is wrong with each other variant."""
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    configs, errors = {}, {}
    for name in study.variants:
        try:
            # A seed that is no default shows which settings follow it.
            config = ShapeCLI("fit", do_imports(_options(study, name, seed=1))).settings()
            own = any(option.startswith("--data.classes=") for option in study.variants[name])
            configs[name] = config | {"per_class": bool(study.per_class) and not own}
        except InputError as error:
            errors[name] = str(error)
    return configs, errors


def plan(study: Study, configs: dict[str, Config], out: Path) -> list[Fit]:
    """Seed by seed, so that a study stopped halfway has whole pairs."""
    keys = {name: _first_stage_key(study, config) for name, config in configs.items()}
    shared = {name: key for name, key in keys.items() if key and [*keys.values()].count(key) > 1}

    fits: dict[Path, Fit] = {}
    for seed in study.seeds:
        for name, config in configs.items():
            for only in study.per_class if config["per_class"] else [None]:
                place = Path(f"seed-{seed}", folder_name(only) if only else "")
                folder = out / folder_name(name) / place
                options = _options(study, name, seed)
                options += [f"--data.classes={json.dumps([only])}"] if only else []
                options += [f"--name={out.name}/{folder_name(name)}"]
                groups = {"WANDB_RUN_GROUP": out.name, "WANDB_JOB_TYPE": name}
                fit = Fit(folder, options, folder / "results.json", config["trainer"], groups)
                if name in shared:
                    first = _first_stage(fit, config, out / FIRST_STAGES / shared[name] / place)
                    first = fits.setdefault(first.folder, first)
                    start = f"--model.start_from={first.outcome}"
                    fit = replace(fit, options=[*options, start], after=first)
                fits[folder] = fit
    return list(fits.values())


def _options(study: Study, variant: str, seed: int) -> list[str]:
    # A value in brackets would be read as a list.
    method = f"--method={variant.strip('[]{}')}"
    seeds = [f"--{option}={seed}" for option in ("seed_everything", *study.seeded)]
    return [*study.config, *study.options, *study.variants[variant], method, *seeds]


def _running(config: Config) -> list[str]:
    stages = config["model"]["init_args"]["stages"]
    return [name for name, stage in stages.items() if stage["epochs"]]


def _first_stage_key(study: Study, config: Config) -> str | None:
    """The same for configs whose first stages train alike. None where it cannot be split off."""
    settings, running = flat_settings(config), _running(config)
    # These count from the run's first epoch, or leave no checkpoint to go on from.
    tied = {"model.start_from", "trainer.max_epochs", "trainer.min_epochs", "trainer.max_time"}
    trainer = config["trainer"]
    if len(running) < 2 or tied & settings.keys() or trainer["max_steps"] > 0:
        return None
    if trainer["fast_dev_run"] or trainer["enable_checkpointing"] is False:
        return None
    stages = config["model"]["init_args"]["stages"]
    later = [f"model.stages.{name}" for name in stages if name != running[0]]
    ignored = tuple(f"{key}." for key in ("name", "method", *later, *study.after_first_stage))
    kept = sorted(item for item in settings.items() if not f"{item[0]}.".startswith(ignored))
    return blake2b(json.dumps(kept).encode(), digest_size=4).hexdigest()


def _first_stage(fit: Fit, config: Config, folder: Path) -> Fit:
    first, *later = _running(config)
    number = list(config["model"]["init_args"]["stages"]).index(first) + 1
    options = [f"--model.stages.{name}.epochs=0" for name in later]
    return replace(
        fit,
        folder=folder,
        options=[*fit.options, *options, "--trainer.limit_test_batches=0"],
        outcome=folder / "checkpoints" / f"stage-{number}.ckpt",
        environment=fit.environment | {"WANDB_JOB_TYPE": "first stage"},
    )
