"""The root command, and the one place where errors become messages and exit codes."""

import importlib
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

import click

from dynamop import __version__
from dynamop.cli import flags, usage_hints
from dynamop.cli.terminal import say
from dynamop.engine.launch import Launch
from dynamop.model.errors import UsageError, explained
from dynamop.model.selection import Selection

# Each module's commands, loaded only when one of them runs.
_COMMANDS = {
    **dict.fromkeys(("export", "import"), "transfer"),
    "delete": "changes",
    **dict.fromkeys(("transform", "filter"), "transfer"),
    **dict.fromkeys(("copy", "move", "update"), "changes"),
    "diff": "transfer",
    "exec": "execute",
    "pipe": "pipe",
    "run": "run",
    "secret": "secret",
    "tables": "lookups",
    "describe": "lookups",
    "count": "lookups",
    "get": "lookups",
    "jobs": "jobs",
    "resume": "jobs",
    "undo": "jobs",
    "demo": "demo",
    "completion": "completion",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"dynamop.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        command.short_help = command.get_short_help_str(200)  # Wrapped in the list, and never cut.
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            raise usage_hints.unknown_command(args[0], _COMMANDS)
        return super().resolve_command(ctx, args)


@click.group(
    "dynamop",
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@flags.table(required=False)
@flags.selection
@flags.common
@click.version_option(__version__, "-V", "--version", prog_name="dynamop", message="%(prog)s %(version)s")
@click.pass_context
def dynamop(context: click.Context, /, **given: Any) -> int | None:
    """Browse, export, import and clean up Amazon DynamoDB tables.

    With no command, it opens the screen, on a table and a query if you give them.
    """
    selection = flags.build(Selection, given)
    typed_table = context.get_parameter_source("table") is click.core.ParameterSource.COMMANDLINE
    if context.invoked_subcommand:
        if typed_table or selection != Selection():
            raise click.UsageError("Give -t and the selection after the command's name.")
        return None
    if selection != Selection() and not given["table"]:
        raise click.UsageError("A query needs its table: give -t.")
    return int(context.obj(Launch(flags.connection(given), given["table"], selection)))


def _exit_code(open_screen: Callable[[Launch], int]) -> int:
    try:
        return int(dynamop.main(prog_name="dynamop", obj=open_screen, standalone_mode=False) or 0)
    except click.ClickException as error:
        say(usage_hints.message(error, sys.argv[1:]))
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return 130
    except Exception as unexplained:
        if os.environ.get("DEBUG") == "1":
            traceback.print_exc()
        say(str(explained(unexplained)))
        return 2 if isinstance(unexplained, UsageError) else 1


def run(open_screen: Callable[[Launch], int]) -> NoReturn:
    # A closed stream's descriptor would go to the next file opened. Output to a closed stdout still fails.
    for name, access in (("stdin", os.O_RDONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), "r" if name == "stdin" else "w"))
    code = _exit_code(open_screen)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            code = code or 1
    # All is written and closed. An ordinary exit would wait for a thread blocked on an idle pipe.
    os._exit(code)
