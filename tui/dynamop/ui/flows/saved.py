"""Job files: saving a dialog as one, and running one."""

import os
from typing import Any

from msgspec.structs import replace

from dynamop.engine.commands.detached import check_detachable
from dynamop.engine.commands.job_files import load_job_file, save_job_file
from dynamop.engine.specs.kinds import Spec
from dynamop.model.connection import Connection
from dynamop.ui.app import DynamopApp
from dynamop.ui.dialogs.asking import Ask
from dynamop.ui.flows.forms import ask_and_start
from dynamop.ui.widgets.fields import paths, unused_name


async def save(app: DynamopApp, spec: Spec) -> None:
    name = unused_name(spec.command, ".yaml")
    if path := await app.ask(Ask("Save the job without running it", "File", name, complete=paths)):
        needs = "".join(f", with {variable} set" for variable in save_job_file(spec, path))
        app.notify(f"Saved. Run it with: dynamop run {path}{needs}", timeout=8)


async def run(app: DynamopApp) -> None:
    def spec(given: dict[str, Any]) -> Spec:
        """A file that names no profile, region or endpoint runs where the screen is."""
        saved = load_job_file(os.path.expanduser(given["job_file"]))
        check_detachable(saved)
        is_placed = replace(saved.connection, read_only=False) != Connection() and not app.session.is_demo
        place = saved.connection if is_placed else app.session.connection
        is_read_only = saved.connection.read_only or app.session.is_read_only
        return replace(saved, connection=replace(place, read_only=is_read_only))

    await ask_and_start(app, "Run a saved job", spec, "job_file", needs={"job_file": "Tab completes a path."})
