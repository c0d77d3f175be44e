"""A running task's line to the client, through the scheduler: reports go out, and orders come in."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Callable
from typing import Any

import msgspec

from dynamop.engine.cluster.messages import BEAT_SECONDS, LEASE_SECONDS, Orders, Report, Task, mailbox


class Heartbeat:
    def __init__(self, client: Any, task: Task, report: Callable[[int], Report]) -> None:
        self._client, self._task, self._report = client, task, report
        self.orders = Orders(task.batch, -1, False, "max", 1)
        self.is_abandoned = False  # Nobody will take this task's outcome.
        self._beats = itertools.count()
        self._silent = 0.0  # Counted in beats, so that a task that was busy does not blame the client.

    @property
    def must_stop(self) -> bool:
        return self.orders.stop or self.is_abandoned or self._silent > LEASE_SECONDS

    @property
    def share(self) -> float:
        """Of the job's rate."""
        return 1 / self.orders.tasks_at_once

    def _exchange(self, report: bytes) -> bytes | None:
        """The report goes first, so a task that a stopping client has not heard of will hear of the stop."""
        task = self._task
        self._client.set_metadata(mailbox(task.job, task.batch, str(task.share)), report)
        orders: bytes | None = self._client.get_metadata(mailbox(task.job, "orders"), None)
        return orders

    async def _talk(self) -> None:
        try:
            text = await asyncio.to_thread(
                self._exchange, msgspec.json.encode(self._report(next(self._beats)))
            )
        except Exception:  # The scheduler is gone.
            text = None
        orders = msgspec.json.decode(text, type=Orders) if text else None
        if orders is None or orders.batch != self._task.batch:
            self.is_abandoned = True
        elif orders.beat != self.orders.beat:
            self.orders, self._silent = orders, 0

    @contextlib.asynccontextmanager
    async def open(self, obey: Callable[[], None]) -> AsyncIterator[None]:
        async def keep_up() -> None:
            talking = None
            while True:
                await asyncio.sleep(BEAT_SECONDS)
                self._silent += BEAT_SECONDS
                obey()  # Also while the scheduler does not answer, so that the lease runs out.
                if talking is None or talking.done():
                    talking = asyncio.create_task(self._talk())

        await self._talk()
        keeping = asyncio.create_task(keep_up())
        try:
            yield
        finally:
            keeping.cancel()
