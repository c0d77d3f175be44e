"""What every job command does with its spec: save it, or ask if need be and run it."""

from typing import Any

from dynamop.cli.running import run_plan
from dynamop.cli.terminal import say
from dynamop.engine.commands.registry import make_plan
from dynamop.engine.specs.kinds import Spec


def start(spec: Spec, given: dict[str, Any]) -> int:
    if (path := given.get("export_job")) is not None:
        from dynamop.engine.commands.job_files import save_job_file

        variables = save_job_file(spec, path)
        say(f"Saved, and not run. Run it with: dynamop run {path}{' --force' * bool(given.get('force'))}")
        if variables:
            say(f"It holds no secret. Export {' and '.join(variables)} before you run it.")
        return 0
    inputs = [getattr(end, "input", None) for end in (spec, *getattr(spec, "sources", ()))]
    return run_plan(lambda workspace: make_plan(workspace, spec), given, "-" in inputs)
