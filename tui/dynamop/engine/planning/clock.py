"""The time that `now()` stands for in a job's filter and steps."""

import re
import time

from dynamop.engine.planning.plan import Plan
from dynamop.model.filters.syntax import NOW

_IDENTITY = "the time of now()"


def fixed_now(plan: Plan, *texts: str | None) -> int | None:
    """One time for the whole job, so that a resume selects the same items. None if no text asks for it.

    It is kept with the job and not in its spec, so each run of a saved job has a time of its own.
    """
    if not any(re.search(NOW, text or "", re.IGNORECASE) for text in texts):
        return None
    if _IDENTITY not in plan.identities:
        stored = plan.folder.record.identities.get(_IDENTITY) if plan.folder else str(int(time.time()))
        if stored is None:  # An older job, in which those letters can only be quoted text.
            return None
        plan.identities[_IDENTITY] = stored
        date = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(int(stored)))
        plan.facts.append(("now()", f"{stored}, which is {date}"))
    return int(plan.identities[_IDENTITY])
