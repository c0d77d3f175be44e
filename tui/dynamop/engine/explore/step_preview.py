"""What steps would make of a few items, with no job and no writes."""

import asyncio
import secrets
import time

from dynamop.engine.pipeline.workers import Workers
from dynamop.engine.specs.command_line import check_no_empty_values
from dynamop.engine.specs.kinds import FilterSpec, SteppedSpec
from dynamop.engine.steps.analysis import revealed_paths
from dynamop.engine.steps.stages import stages_of
from dynamop.engine.steps.transform import Results
from dynamop.model.errors import DynamopError

_SALT = secrets.token_hex(32)  # One for the process, so that fakes do not flicker while steps are typed.
_SECONDS = 5


async def preview_steps(spec: SteppedSpec, items: list[bytes]) -> list[tuple[bytes, list[bytes] | str]]:
    """Each item with its results, or its error's text. Raises DynamopError if the steps cannot run.

    Scripts do run, with what they print discarded. Cancelling this ends them.
    """
    for step in spec.steps:
        check_no_empty_values(step)
    stages = stages_of(spec.steps, int(time.time()), as_tests=isinstance(spec, FilterSpec), is_quiet=True)
    results, workers = Results(items, 0), Workers(main_is_busy=True)
    try:
        async with asyncio.timeout(_SECONDS):
            for stage in stages:
                await stage.start()
                await results.pass_through(stage, spec.salt or _SALT, workers)
    except TimeoutError:
        raise DynamopError(
            "Cannot preview the steps", f"they took over {_SECONDS} s", "Try a dry run"
        ) from None
    finally:
        workers.close()
        for stage in stages:
            stage.close()
    results.check_no_leak(revealed_paths(spec.steps))
    return [
        (item, ": ".join(filter(None, results.faults[at])) if at in results.faults else made)
        for at, (item, made) in enumerate(zip(items, results.by_origin(len(items)), strict=True))
    ]
