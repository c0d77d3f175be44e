"""What becomes of a change once its reply is known. Nothing here sends a request or touches the backup."""

from collections.abc import Awaitable, Callable

from dynamop.model.changes import Change, Left, Scope, agree, patched, same_bytes, written_names

MOST_FAILURES = 5
BUSY = Left(f"someone else changed it {MOST_FAILURES} times while it was being written", has_changed=True)
UNCERTAIN = Left("uncertain, as someone else changed it just when this job may have", has_changed=True)


class Write(Change, gc=False):
    """A change on its way. Once it is settled, `left` is None if it was made."""

    at: int = 0  # The caller's own number for it.
    left: Left | None = None
    differs: bool = False  # The caller has seen that `new` is not `old`, which takes time to find out.
    failures: int = 0
    in_doubt: bool = False  # An attempt whose reply was lost may have made it.
    is_correction: bool = False  # It corrects the job's own write, which met an unexpected item.
    is_alone: bool = False  # It has a request to itself, as one that it shared was refused.
    unfit: str | None = None  # Why a statement could not carry it.
    made_lines: int = 0  # Lines in the backup for writes that were made.
    has_open_line: bool = False  # One more is there for a write that is not known to be made.


# Given a write and what the table holds in place of its `old`: the item that is wanted now, or why none is.
Answer = Callable[[Write, bytes | None], Awaitable[bytes | Left | None]]


def holds_old(write: Write, current: bytes | None, scope: Scope) -> bool:
    if scope.is_whole or not (current and write.old and write.new):
        return same_bytes(current, write.old)
    return agree(current, write.old, (*written_names(write.old, write.new), *scope.names))


def holds_new(write: Write, current: bytes | None, scope: Scope) -> bool:
    if scope.is_whole or not (current and write.old and write.new):
        return same_bytes(current, write.new)
    return agree(current, write.new, written_names(write.old, write.new))


def rebased(write: Change, current: bytes | None) -> bytes | None:
    """The same change, made to `current`."""
    return patched(current, write.old, write.new) if current and write.old and write.new else write.new


async def wanted_now(
    write: Write, current: bytes | None, scope: Scope, answer: Answer
) -> bytes | Left | None:
    """A correction is never given to `answer`, which would work the change out from the job's own write."""
    if write.is_correction:
        is_moot = same_bytes(current, write.new)
        return rebased(write, current) if is_moot or holds_old(write, current, Scope(False)) else UNCERTAIN
    return rebased(write, current) if holds_old(write, current, scope) else await answer(write, current)
