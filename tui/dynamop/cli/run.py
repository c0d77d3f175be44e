"""run."""

import os
from typing import Any

import click
from msgspec.structs import replace

from dynamop.cli import flags
from dynamop.cli.starting import start

OVERRIDES = ("limit", "rate", "start_key", "force", "dry_run")


def run_job_file(path: str, given: dict[str, Any]) -> int:
    from dynamop.engine.commands.job_files import load_job_file

    given["export_job"] = given["export_job"] and os.path.abspath(given["export_job"])
    spec = load_job_file(path, may_enter_folder=True)
    changes = {name: given[name] for name in OVERRIDES if given[name] not in (None, False)}
    if not hasattr(spec, "force"):
        changes.pop("force", None)
    if given["dry_run"] and not hasattr(spec, "dry_run"):
        raise click.UsageError(f"{spec.command} has no --dry-run.")
    return start(replace(spec, connection=spec.connection.but(flags.connection(given)), **changes), given)


@click.command("run")
@click.argument("path", metavar="JOB.yaml", type=click.Path())
@flags.one("force", "Do not ask. A saved job cannot say this itself.")
@flags.one("dry_run", "Change nothing.")
@flags.job
def run_command(path: str, **given: Any) -> int:
    """Run a job that --export-job saved. Flags given here override the file's."""
    return run_job_file(path, given)
