"""What every job command does with its spec: save it, or ask if need be and run it."""

import sys
from typing import Any

from dynamop.cli.running import run_plan
from dynamop.cli.terminal import say
from dynamop.engine.planning.plan import make_plan
from dynamop.engine.specs.kinds import CopySpec, PipeSpec, Spec, TransferSpec, UndoSpec


def _question(spec: Spec) -> str | None:
    """A delete or an update asks page by page instead."""
    if isinstance(spec, CopySpec) and not (sys.stdin.isatty() and sys.stderr.isatty()):
        return None
    if isinstance(spec, TransferSpec):
        return f"{spec.command.capitalize()} these items to {spec.to}?"
    if isinstance(spec, PipeSpec) and spec.replaces_rows:
        return "Delete the old rows, and load these in their place?"
    return f"Undo job {spec.job}?" if isinstance(spec, UndoSpec) else None


def start(spec: Spec, given: dict[str, Any]) -> int:
    if (path := given.get("export_job")) is not None:
        from dynamop.engine.commands.job_files import save_job_file

        variables = save_job_file(spec, path)
        say(f"Saved, and not run. Run it with: dynamop run {path}{' --force' * bool(given.get('force'))}")
        if variables:
            say(f"It holds no secret. Export {' and '.join(variables)} before you run it.")
        return 0
    question = None if given.get("force") or getattr(spec, "dry_run", False) else _question(spec)
    inputs = [getattr(end, "input", None) for end in (spec, *getattr(spec, "sources", ()))]
    return run_plan(lambda workspace: make_plan(workspace, spec), given, "-" in inputs, question)
