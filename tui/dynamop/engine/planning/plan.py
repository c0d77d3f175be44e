"""Plans: what a spec would read and write, for a front end to show before anything happens."""

import asyncio
import importlib
import os
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from msgspec import structs

from dynamop.engine.jobs.estimate import Estimate, describe_pace
from dynamop.engine.jobs.workspace import Workspace
from dynamop.engine.pipeline.parts import Pipeline, Source
from dynamop.engine.specs.command_line import check_no_empty_values, command_line
from dynamop.engine.specs.kinds import PATH_FIELDS, TABLE_PREFIX, Spec, SteppedSpec, StepSpec
from dynamop.engine.storage.checkpoint import Checkpoint
from dynamop.engine.storage.folder import SECOND_BACKUP, ChangedTable, JobFolder
from dynamop.files.io.paths import full_path
from dynamop.model.connection import Connection
from dynamop.model.errors import DynamopError, UsageError
from dynamop.model.rate import FULL_SPEED, Rate, parse_rate

if TYPE_CHECKING:
    from dynamop.dynamo.table import Table
    from dynamop.files.records import Reader

_SHARE_AT_AWS = Rate("%", 50)
_NO_UNDO = "There is no backup, so this job cannot be undone."
NOT_YET_MADE = ""  # The identity of a table that the job is to create.


@dataclass
class Supplied:
    """What a Python caller gives that a spec cannot hold."""

    map: Callable[[list[bytes], list[int]], Any] | None = None  # A last step, as `steps.stage.Work`.
    batches: Iterator[list[Any]] | None = None  # Python values, in place of an input.
    workspaces: tuple[Workspace, ...] = ()  # For each table in the order opened, with its own session.
    target_at: Connection | None = None  # The second table's, which owes nothing to the first one's.
    reader: Callable[["Plan"], "Reader"] | None = None  # A cluster task's share of the input. Blocks.


@dataclass
class Plan:
    """A command's module fills one in. Making it changes nothing, in a table or on disk."""

    workspace: Workspace
    spec: Spec
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    folder: JobFolder | None = None  # Of the job that this plan resumes.
    supplied: Supplied = field(default_factory=Supplied)

    title: str = ""
    done_verb: str = "written"
    pipeline: Pipeline = field(default_factory=lambda: Pipeline(Source()))
    facts: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    sample: list[bytes] = field(default_factory=list)  # The first items of an input.
    estimate: Estimate = field(default_factory=Estimate)
    tables: list["Table"] = field(default_factory=list)
    identities: dict[str, str] = field(default_factory=dict)  # What must be the same to resume or undo it.
    changed: ChangedTable | None = None
    also_changed: ChangedTable | None = None  # A second table, which is undone after the first.
    is_reviewed: bool = False
    needs_folder: bool = False
    is_recorded: bool = True  # Whether it is listed among the jobs.
    fails_if_any_written = False  # As a diff does, which writes what differs.
    fewest_in_flight = 0  # Items, for a sink that needs so many at once however slow each is.
    hides_cursor = False  # Only `resume` may go on: the cursor would leak a key, or lacks what the job knows.
    passwords: dict[str, str] = field(default_factory=dict, repr=False)  # By their variables in `spec`.
    closers: list[Callable[[], None]] = field(default_factory=list)

    @property
    def cursor(self) -> str | None:
        return self.checkpoint.cursor or self.spec.start_key

    @property
    def rate(self) -> Rate | None:
        """What was asked for, as against each table's default."""
        text = self.checkpoint.rate or self.spec.rate
        return parse_rate(text) if text else None

    @property
    def has_steps(self) -> bool:
        return bool(getattr(self.spec, "steps", ()) or self.supplied.map)

    @property
    def command_line(self) -> str:
        return command_line(self.spec)

    async def open_table(self, name: str, connection: Connection | None = None) -> "Table":
        connection = connection or self.spec.connection
        return self.adopt(await self.next_workspace.table(connection, name), connection)

    @property
    def next_workspace(self) -> Workspace:
        return next(iter(self.supplied.workspaces[len(self.tables) :]), self.workspace)

    def adopt(self, table: "Table", connection: Connection) -> "Table":
        name = table.name
        table.usage = self.checkpoint.usage
        preset = self.workspace.profile(connection).rate or self.workspace.settings.rate
        at_aws = table.transport.endpoint.at_aws
        table.pacer.default = parse_rate(preset) if preset else _SHARE_AT_AWS if at_aws else FULL_SPEED
        table.pacer.set_rate(self.rate)
        self.tables.append(table)
        self.identities[f"the table {name}" + "'" * (f"the table {name}" in self.identities)] = (
            table.schema.identity
        )
        return table

    def will_change(self, table: "Table", backed_up: bool) -> None:
        table.transport.check_writable()
        self.needs_folder = True
        if spread_over := getattr(getattr(self.pipeline, "source", None), "spread_over", None):
            spread_over(table)
        if backed_up:
            schema = table.schema
            changed = ChangedTable(
                table.transport.endpoint.resolved, table.name, schema.identity, schema.primary.keys
            )
            if self.changed:
                self.also_changed = structs.replace(changed, backup=SECOND_BACKUP)
            else:
                self.changed = changed
        elif _NO_UNDO not in self.warnings:
            self.warnings.append(_NO_UNDO)
        if table.schema.replicas:
            self.warnings.append(f"Changes reach the replicas in {', '.join(table.schema.replicas)}.")

    def is_unshared(self, table: "Table") -> None:
        """An empty table has no application to leave capacity for."""
        if table.pacer.default == _SHARE_AT_AWS:
            table.pacer.default = FULL_SPEED
            table.pacer.set_rate(self.rate)

    @property
    def rate_in_force(self) -> Rate:
        return self.rate or next(
            (t.pacer.rate for t in self.tables if t.pacer.rate != FULL_SPEED), FULL_SPEED
        )

    @property
    def summary(self) -> list[tuple[str, str]]:
        """The facts, then the estimates."""
        pacers = [table.pacer for table in self.tables]
        pace = describe_pace(self.rate_in_force, pacers, self.estimate)
        return [*self.facts, *self.estimate.facts(self.rate_in_force, pacers), ("Pace", pace)]

    def discard(self) -> None:
        self.pipeline.source.close()
        while self.closers:
            self.closers.pop()()

    def part(self, cursor: str | None) -> "Plan":
        """For setting up one of several sources. It shares this plan's facts, tables and bill."""
        checkpoint = Checkpoint(cursor=cursor, usage=self.checkpoint.usage, rate=self.checkpoint.rate)
        spec = structs.replace(self.spec, start_key=None)
        part = replace(
            self, spec=spec, checkpoint=checkpoint, pipeline=Pipeline(Source()), estimate=Estimate()
        )
        self.closers.append(lambda: part.pipeline.source.close())
        return part


def _full_path(path: str) -> str:
    return path if path.startswith(TABLE_PREFIX) else full_path(path, os.getcwd())


def _with_full_paths(spec: Spec) -> Spec:
    """So that the job can be resumed from any folder."""
    changes: dict[str, Any] = {
        name: _full_path(path) for name in PATH_FIELDS if (path := getattr(spec, name, None))
    }
    if isinstance(spec, SteppedSpec):
        changes["steps"] = tuple(
            StepSpec(step.name, _full_path(step.argument)) if step.name in PATH_FIELDS else step
            for step in spec.steps
        )
    return structs.replace(spec, **changes)


def check_common_flags(spec: Spec) -> None:
    check_no_empty_values(spec)
    if spec.limit is not None and spec.limit < 1:
        raise UsageError("Cannot use that limit", "it is below 1", "Give a number of items")
    if spec.rate:
        parse_rate(spec.rate)


async def make_plan(
    workspace: Workspace, spec: Spec, resumed: JobFolder | None = None, supplied: Supplied | None = None
) -> Plan:
    check_common_flags(spec)
    plan = Plan(workspace, _with_full_paths(spec), resumed.checkpoint() if resumed else Checkpoint(), resumed)
    plan.supplied = supplied or plan.supplied
    if resumed:
        plan.checkpoint.rate = resumed.control().rate or plan.checkpoint.rate
    module: Any = await asyncio.to_thread(importlib.import_module, f"dynamop.engine.commands.{spec.command}_")
    prepare: Callable[[Plan, Spec], Awaitable[None]] = module.prepare
    try:
        await prepare(plan, plan.spec)
        if spec.cluster or spec.workers or spec.shared:
            from dynamop.engine.cluster.fitting import fit_to_cluster

            fit_to_cluster(plan)
        for name, identity in plan.identities.items():
            if resumed and resumed.record.identities.get(name) not in (identity, NOT_YET_MADE):
                raise not_the_same(f"Cannot resume job {resumed.id}", name.rstrip("'"))
    except BaseException:
        plan.discard()
        raise
    return plan


def not_the_same(problem: str, subject: str) -> DynamopError:
    next_step = "Check the profile and endpoint. If it was replaced or changed, start a new job"
    return DynamopError(problem, f"{subject} is no longer the same one", next_step)
