"""`lightning study`."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

from ..reports.formats import as_json, as_markdown
from ..reports.report import write_study_report
from ..reports.study_folder import flat_settings, record_study
from ..support.classes import imported
from ..support.errors import InputError
from ..support.progress import notice
from .launchers import run_here, run_on_slurm
from .study_file import check_options, read_study
from .yaml_text import parse_yaml


def study(
    file: str,
    *,
    out: Path,
    seeds: str | None = None,
    slurm: str | None = None,
    force: bool = False,
    json: bool = False,
    other_options: list[str],
) -> None:
    """Trains each variant with each seed, and reports how they differ from the first.

    Run it again to go on: finished runs are skipped, and broken ones resumed.

    Args:
        file: A study file, or a shipped study such as cpu/pooling_mcgill.
        out: The folder for VARIANT/seed-N/ and report.md.
        seeds: Seeds in place of the file's, such as 0,1,2.
        slurm: Submits each run as a job, with these settings of submitit's SlurmExecutor, such
            as '{partition: gpu, gpus_per_node: 1, time: 240}'.
        force: Keep the runs in the folder even if their settings have changed since.
        json: Print the tables as JSON.
        other_options: Any option of fit applies to all variants, unless a variant sets it.
    """
    read, out = read_study(file, seeds), out.resolve()
    imports = [f"--import={given}" for given in imported]
    read = replace(read, options=[*imports, *read.options, *check_options(other_options)])
    cluster = None if slurm is None else parse_yaml(slurm, "--slurm")
    if slurm is not None and not isinstance(cluster, dict):
        raise InputError("--slurm takes a mapping, such as '{partition: gpu, gpus_per_node: 1}'.")

    from .study_plan import plan, resolve

    configs, failures = resolve(read)
    if not configs:
        raise InputError(next(iter(failures.values())))
    for variant, cause in failures.items():
        notice(f"{variant} cannot run: {cause}")
    for first, second in combinations(configs, 2):
        if flat_settings(configs[first]) == flat_settings(configs[second]):
            notice(f"{first} and {second} have the same settings.")
    record_study(out, list(read.variants), configs, read.seeded, force)

    fits = plan(read, configs, out)
    needed = [fit for fit in fits if not fit.outcome.exists()]
    # A first stage is of no use once the runs that start from it have finished.
    first_stages = {fit.after for fit in fits} - {fit.after for fit in needed}
    needed = [fit for fit in needed if fit not in first_stages]
    notice(f"{len(needed)} of {len(fits)} runs are left to do, each with a log.txt in its folder.")
    ended = run_here(needed) if cluster is None else run_on_slurm(needed, out / ".slurm", cluster)
    for count, fit in enumerate(ended, 1):
        name = str(fit.folder.relative_to(out))
        if not fit.outcome.exists():
            failures[name] = fit.failure()
        state = f"failed: {failures[name]}" if name in failures else "finished"
        notice(f"[{count}/{len(needed)}] {name} {state}")

    if any(fit.outcome.exists() for fit in fits if fit.outcome.suffix == ".json"):
        tables = write_study_report(out, failures)
        print((as_json if json else as_markdown)(tables), end="")
        notice(f"Report: {out / 'report.md'}")
    if failures:
        lines = "".join(f"\n  {name}: {cause}" for name, cause in failures.items())
        raise InputError(f"These did not finish. Run the study again to retry them.{lines}")
