"""completion."""

import os
from pathlib import Path
from typing import Any

import click
from click.shell_completion import get_completion_class

from dynamop.cli import flags
from dynamop.cli.terminal import emit, say
from dynamop.model.errors import os_errors

# Where each shell looks by itself, so that no start-up file is edited.
_PLACES = {
    "bash": ("XDG_DATA_HOME", "~/.local/share", "bash-completion/completions/dynamop"),
    "zsh": ("ZDOTDIR", "~", ".zfunc/_dynamop"),
    "fish": ("XDG_CONFIG_HOME", "~/.config", "fish/completions/dynamop.fish"),
}


@click.command("completion")
@click.argument("shell", required=False, type=click.Choice(list(_PLACES)))
@flags.switch("--install", help="Install the script for the SHELL given, instead of printing it.")
@flags.common
def completion_command(shell: str | None, install: bool, **_: Any) -> None:
    """Install Tab completion for your shell, or print the script for SHELL."""
    name = shell or os.path.basename(os.environ.get("SHELL", ""))
    if name not in _PLACES or not (kind := get_completion_class(name)):
        raise click.UsageError("Name your shell: bash, zsh or fish.")
    script = kind(
        click.get_current_context().find_root().command, {}, "dynamop", "_DYNAMOP_COMPLETE"
    ).source()
    if shell and not install:
        emit(script)
        return
    variable, default, rest = _PLACES[name]
    path = Path(os.environ.get(variable) or default).expanduser() / rest
    with os_errors(f"Cannot write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script)
    say(f"Installed {path}. It works in your next shell.")
    if name == "zsh":
        say(f"~/.zshrc needs this before compinit: fpath+={path.parent}")
