"""Keys delivered one at a time, each after the last has had its effect.

Over SSH keys arrive in bursts. Textual hands a whole burst to whatever has the focus, so after `/`
the filter's first letters would run as commands, and Enter could overtake the text before it.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from textual.app import App
from textual.events import Event
from textual.message_pump import MessagePump

_LONGEST_HOLD = 1.0  # Seconds. A slow network must not freeze the keys.


async def _drained(node: MessagePump) -> None:
    reached = asyncio.Event()
    if node.call_later(reached.set):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(reached.wait(), 0.2)


class Keyboard:
    def __init__(self, app: App[Any], deliver: Callable[[Event], Awaitable[None]]) -> None:
        self.pressed_at = 0.0  # When the key that is being handled arrived, which may be a while ago.
        self._app, self._deliver = app, deliver
        self._waiting: asyncio.Queue[tuple[Event, float]] = asyncio.Queue()
        self._holds: dict[object, float] = {}

    def put(self, event: Event) -> None:
        self._waiting.put_nowait((event, time.monotonic()))

    def clicked(self) -> None:
        self.pressed_at = time.monotonic()

    def hold(self) -> None:
        """The current task is about to change what keys mean, as by opening a dialog."""
        self._holds[asyncio.current_task()] = time.monotonic() + _LONGEST_HOLD

    def release(self) -> bool:
        return self._holds.pop(asyncio.current_task(), None) is not None

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self.hold()
        try:
            yield
        finally:
            self.release()

    @property
    def _is_held(self) -> bool:
        return max(self._holds.values(), default=0) > time.monotonic()

    async def run(self) -> None:
        while True:
            event, arrived = await self._waiting.get()
            await self._settle()
            self.pressed_at = arrived
            await self._deliver(event)
            await self._settle()

    async def _settle(self) -> None:
        """Until a round of messages changes nothing."""
        app, state = self._app, None
        while self._is_held or state != (state := (app.screen, app.focused)):
            while self._is_held:
                await asyncio.sleep(0.005)
            for node in [*(app.focused or app.screen).ancestors_with_self, app.screen, app]:
                await _drained(node)
