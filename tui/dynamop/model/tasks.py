"""Running many coroutines so that a failure abandons none that has begun."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def for_each(values: Iterable[T], act: Callable[[T], Awaitable[None]], at_once: int = 256) -> None:
    """After a failure no more begin, and it is raised once those under way have ended.

    Cancelling them instead would leave writes whose outcome nobody knows.
    """
    pending = list(values)
    remaining = iter(pending)
    failures: list[Exception] = []

    async def work() -> None:
        for value in remaining:
            try:
                await act(value)
            except Exception as error:
                failures.append(error)
            if failures:
                return

    await asyncio.gather(*(work() for _ in range(min(at_once, len(pending)))))
    if failures:
        raise failures[0]
