"""A job cut into shares, each a few segments of a Scan or one input file, and the task for each."""

import math
from typing import Any

from msgspec.structs import replace

import dynamop
from dynamop.engine.cluster.fitting import input_files, is_scan, parts_sink
from dynamop.engine.cluster.ledger import Ledger
from dynamop.engine.cluster.messages import InputFile, Position, Survey, Task
from dynamop.engine.cluster.survey import repeated_path, required_match_of
from dynamop.engine.pipeline.run import Run
from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.steps import salt_for
from dynamop.engine.sinks.file.parts import PART_BYTES
from dynamop.engine.sinks.table.records import RecordSink
from dynamop.engine.sources.table import TableSource
from dynamop.engine.specs.kinds import CopySpec, ImportSpec, Spec, SteppedSpec
from dynamop.files.folders.parts import PartsReader
from dynamop.model.cursor import DONE, MAX_SEGMENTS, format_segments

_SEGMENTS = 4  # Of one share. A single one would leave its worker waiting for each reply.
_SHARES_FOR_A_WORKER = 4  # So that all end at about the same time, and more can join.


def share_count(plan: Plan, workers: int) -> int:
    """Chosen once: a resumed job has the same shares, whatever its workers."""
    source = plan.pipeline.source
    if isinstance(source, TableSource) and is_scan(plan):
        by_size = math.ceil(source.access.index.size_bytes / PART_BYTES)
        return min(MAX_SEGMENTS // _SEGMENTS, max(by_size, _SHARES_FOR_A_WORKER * max(2, workers)))
    files = input_files(plan)
    return len(files.paths) if files else 1


def survey_for(plan: Plan) -> Survey | None:
    files, lists_keys = input_files(plan), False
    if files and files.paths[1:] and isinstance(plan.spec, ImportSpec):
        unique_by = files.manifest.unique_by if isinstance(files, PartsReader) else ()
        keys = set(map(str, plan.tables[0].schema.primary.keys))
        lists_keys = plan.has_steps or not unique_by or not keys.issuperset(unique_by)
    survey = Survey(bool(files and files.can_check_apart), lists_keys, required_match_of(plan) is not None)
    return survey if survey != Survey(False, False, False) else None


def _spec_for_workers(plan: Plan, run: Run) -> Spec:
    spec, transport = plan.spec, plan.tables[0].transport
    is_read_only = plan.workspace.is_read_only(spec.connection)
    changes: dict[str, Any] = {"cluster": None, "workers": None, "shared": None}
    changes["connection"] = replace(transport.endpoint.resolved, read_only=is_read_only)
    if isinstance(spec, SteppedSpec):
        changes["salt"] = salt_for(spec, run) or None
    if sink := parts_sink(plan):
        changes |= {"output": f"part{sink.folder.ending}", "writing": sink.options}
    return replace(spec, **changes)


class Shares:
    def __init__(self, plan: Plan, run: Run, ledger: Ledger, shared: str) -> None:
        self._plan, self._run, self._ledger = plan, run, ledger
        sink, sinks = parts_sink(plan), plan.pipeline.sinks
        self._common = Task(
            version=dynamop.__version__,
            job=ledger.token,
            batch="",
            share=0,
            spec=_spec_for_workers(plan, run),
            identities={},
            default_rates=[table.pacer.default for table in plan.tables],
            expects_items=all(one.expects_items for one in sinks if isinstance(one, RecordSink)),
            shared=shared,
            drafts=sink.folder.drafts(ledger.token).path if sink else None,
            start=Position(),
            segments=_SEGMENTS if is_scan(plan) else 0,
        )

    def task(self, batch: str, survey: Survey | None, share: int) -> Task:
        start, file = self._ledger.stopped.get(share, Position()), None
        if self._common.segments and not start.cursor:
            segments = range(self._ledger.shares * _SEGMENTS)
            start = Position(
                format_segments(tuple(None if n // _SEGMENTS == share else DONE for n in segments))
            )
        if files := input_files(self._plan):
            path, repeated = files.paths[share], repeated_path(self._run.folder.path, share)
            listed = files.parts[path] if isinstance(files, PartsReader) else None
            file = InputFile(path, files.typing, listed, repeated.read_bytes() if repeated.exists() else b"")
        spec, identities = self._common.spec, self._run.folder.record.identities
        if isinstance(spec, ImportSpec | CopySpec) and not (spec.dry_run or survey):
            spec = replace(spec, create=False, key=None)  # The client has made the table.
        common = replace(self._common, spec=spec, identities=identities)
        return replace(common, batch=batch, share=share, start=start, file=file, survey=survey)
