"""The pages that are made from the code."""

import click

from dynamop.cli.main import dynamop
from dynamop.ui.actions import ACTIONS, SCOPE_TITLES, key_name
from tests.generate import check_or_write

NOTICE = "<!-- Made by python -m tests.generate. -->"


def helps(command, context):
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        child = command.get_command(context, name)
        assert child.help, f"{name} has no help"
        yield from helps(child, click.Context(child, context, name))


def test_the_command_reference():
    context = click.Context(dynamop, None, "dynamop", terminal_width=100, **dynamop.context_settings)
    intro = "Data goes to stdout, and all else to stderr. See also the [exit codes](jobs.md#exit-codes).\n"
    check_or_write("docs/cli.md", "\n".join([NOTICE, "# Commands\n", intro, *helps(dynamop, context)]))


def test_the_keys_page():
    parts = [
        NOTICE,
        "# Keys\n",
        "`?` shows the keys that work where you are, and `:` finds any action by name.\n",
    ]
    for scope, title in SCOPE_TITLES.items():
        parts.append(f"## {title}\n\n| Key | Does |\n|---|---|")
        for action in ACTIONS[scope]:
            keys = " ".join(f"`{key_name(key)}`" for key in action.keys.split(",") if key)
            parts.append(f"| {keys or 'from `:`'} | {action.label} |")
        parts.append("")
    assert SCOPE_TITLES.keys() == ACTIONS.keys()
    check_or_write("docs/keys.md", "\n".join(parts))
