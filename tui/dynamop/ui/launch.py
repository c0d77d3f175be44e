"""Opening the screen, and leaving the terminal as it was found."""

import asyncio
import contextlib
import gc
import os
import signal
import sys
import threading

from dynamop.engine.demo import FIRST_TABLE, Demo
from dynamop.engine.launch import Launch
from dynamop.model.connection import Connection
from dynamop.model.errors import UsageError

_SECONDS_TO_LEAVE = 10  # After a hang-up, writing to the terminal may never return.


def open_screen(launch: Launch) -> int:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError(
            "Cannot open the screen", "this is not a terminal", "For the commands, see dynamop --help"
        )
    if not launch.demo:
        code, wants_demo = _run(launch)
        if not wants_demo:
            return code
    with Demo():  # Its emulator loads while the screen does.
        return _run(Launch(Connection(read_only=launch.connection.read_only), FIRST_TABLE, demo=True))[0]


def _run(launch: Launch) -> tuple[int, bool]:
    gc.set_threshold(50_000, 20, 100)  # Start-up makes little garbage, and a full collection is a stutter.
    sys.setswitchinterval(0.001)  # Threads that sort or lay out items soon give way to a key press.
    from dynamop.ui.app import DynamopApp

    app = DynamopApp(launch)
    signals: list[int] = []

    def leave(number: int) -> None:
        signals.append(number)
        watchdog = threading.Timer(_SECONDS_TO_LEAVE, os._exit, [130])
        watchdog.daemon = True
        watchdog.start()
        app.call_later(app.action_quit)

    # Closing the loop would wait for threads that are still reading a file for a cancelled plan.
    loop = asyncio.new_event_loop()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, leave, number)
    result = app.run(loop=loop)
    if app.crash:
        raise app.crash
    if not launch.demo:
        with contextlib.suppress(OSError):
            for job, *_ in app.main.jobs.running:
                if job.is_locked():
                    print(
                        f"Job {job.id} goes on. Follow it with: dynamop jobs show {job.id} --follow",
                        file=sys.stderr,
                    )
    return 130 if signals else 0, result == "demo"
