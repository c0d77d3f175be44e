"""The record that a job was undone. An undo that ends without changing anything does not count."""

from contextlib import closing, suppress

from dynamop.engine.storage.folder import JobFolder
from dynamop.engine.storage.history import History
from dynamop.engine.storage.store import JobStore
from dynamop.model.errors import DynamopError


def _has_changed_anything(undo: JobFolder) -> bool:
    for table in undo.record.changed_tables:
        if (undo.path / table.backup).exists():
            with closing(History(undo.path / table.backup, table.keys)) as history:
                history.catch_up()
                if any(history.totals()):
                    return True
    return False


def forget_fruitless_undo(store: JobStore, job: JobFolder) -> None:
    """The caller holds the job's lock."""
    with suppress(DynamopError):  # Nothing has undone it, or that job was pruned.
        undo = store.find(str(job.undone_by))
        if undo.look()[0] not in ("running", "done") and not _has_changed_anything(undo):
            job.save_undone_by(None)


def begin_undo(store: JobStore, job: JobFolder, undo: JobFolder) -> None:
    """Under the job's lock, so that it cannot resume during the undo."""
    with job.locked():
        forget_fruitless_undo(store, job)
        job.save_undone_by(job.undone_by or undo.id)


def end_undo(store: JobStore, job: JobFolder, undo: JobFolder, complete: bool) -> None:
    if complete:
        job.save_undone_by(undo.id)
        job.drop_leftovers()
    elif job.undone_by == undo.id and not _has_changed_anything(undo):
        job.save_undone_by(None)


def is_wholly_undone(store: JobStore, job: JobFolder) -> bool:
    with suppress(DynamopError):  # Nothing has undone it, or that job was pruned.
        undo = store.find(str(job.undone_by))
        status, checkpoint = undo.look()
        return status == "done" and not (checkpoint.counts.rejected or undo.undone_by)
    return False
