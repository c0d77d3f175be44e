"""What a cluster can run, and what its plan says."""

import importlib.util
import re

from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.stores import store_for
from dynamop.engine.sinks.file.parts import PartsSink
from dynamop.engine.sinks.table.own_writes import WithoutOwnWrites
from dynamop.engine.sources.records import RecordSource
from dynamop.engine.sources.table import TableSource
from dynamop.engine.specs.command_line import short_path
from dynamop.engine.specs.kinds import CopySpec, DeleteSpec, ExportSpec, ImportSpec, UpdateSpec
from dynamop.engine.steps.analysis import may_change
from dynamop.files.folders.many import ManyReader
from dynamop.model.errors import UsageError, missing_extra
from dynamop.model.text import plural

LOCAL = "local"
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}")
_RUN_HERE = "Run it without --cluster"


def parts_sink(plan: Plan) -> PartsSink | None:
    return next((sink for sink in plan.pipeline.sinks if isinstance(sink, PartsSink)), None)


def input_files(plan: Plan) -> ManyReader | None:
    source = plan.pipeline.source
    return (
        source.reader if isinstance(source, RecordSource) and isinstance(source.reader, ManyReader) else None
    )


def is_scan(plan: Plan) -> bool:
    return isinstance(source := plan.pipeline.source, TableSource) and not source.access.is_query


def _obstacle(plan: Plan) -> tuple[str, str] | None:
    """A cause, and the next step."""
    spec, source = plan.spec, plan.pipeline.source
    if not isinstance(spec, ExportSpec | ImportSpec | CopySpec | DeleteSpec | UpdateSpec):
        return "only export, import, copy, delete and update can use one", _RUN_HERE
    if spec.cluster != LOCAL and not _ADDRESS.fullmatch(spec.cluster or ""):
        return "that is not a scheduler's address", "Write tls://HOST:PORT, tcp://HOST:PORT or local"
    if spec.workers is not None and (spec.cluster != LOCAL or spec.workers < 1):
        return "--workers is the size of a local cluster, from 1", "Leave it out, and start workers with Dask"
    if plan.is_reviewed:
        return "a review takes one page at a time", "Try it with --dry-run, and then add --force"
    if spec.limit or spec.start_key:
        return "its tasks have no one position for --limit or --start-key", "Use Ctrl-C and dynamop resume"
    if not source.can_resume:
        return "workers cannot reach a pipe or a Python function", "Name files with -i, and scripts with -x"
    if isinstance(spec, ExportSpec) and not parts_sink(plan):
        return "workers cannot write one file together", "Name a folder, as in -o parts/"
    if isinstance(spec, DeleteSpec) and spec.format in ("full", "keys"):
        return "workers cannot print items", "Leave out --format, and use: dynamop jobs show last --backup"
    if isinstance(source, RecordSource) and source.reader.has_deletes:
        return "an incremental export must be applied in order", _RUN_HERE
    if isinstance(spec, CopySpec) and any(isinstance(s, WithoutOwnWrites) for s in plan.pipeline.steps):
        return "inside one table, a task would copy the other tasks' copies", _RUN_HERE
    if isinstance(spec, UpdateSpec) and spec.input:
        return "two tasks could update an item that two files name", _RUN_HERE
    if isinstance(spec, UpdateSpec) and isinstance(source, TableSource) and is_scan(plan):
        moving = tuple(key.name for key in source.access.index.keys if spec.selection.index)
        if moving and may_change(spec.steps, moving):
            return "an item could move on in the index, and be updated twice", "Use --filter, not --index"
    if spec.cluster != LOCAL and not spec.shared and not parts_sink(plan):
        return "workers have nowhere to keep backups and rejects", "Add --shared FOLDER or s3://BUCKET/KEY"
    return None


def fit_to_cluster(plan: Plan) -> None:
    spec = plan.spec
    if not spec.cluster:
        raise UsageError("Cannot use --workers or --shared", "they describe a cluster", "Add --cluster")
    if obstacle := _obstacle(plan):
        raise UsageError("Cannot run this on a cluster", *obstacle)
    for module in ("distributed", "cryptography"):
        if not importlib.util.find_spec(module):
            raise missing_extra(module, "cluster")
    size = plural(spec.workers, "worker") if spec.workers else "a worker for each core"
    plan.facts.append(("Cluster", f"local, with {size}" if spec.cluster == LOCAL else spec.cluster))
    if spec.shared:
        store_for(plan, spec.shared).check_destination(f"{spec.shared.rstrip('/')}/dynamop-job")
        plan.facts.append(("Shared", f"{short_path(spec.shared)}, for backups and rejects"))
    if not is_scan(plan) and not input_files(plan):
        plan.warnings.append("Only a Scan or several files can be shared out, so one worker will do it all.")
    plan.needs_folder = True
