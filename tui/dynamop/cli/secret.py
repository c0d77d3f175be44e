"""secret set, list and delete."""

import sys

import click

from dynamop.cli.terminal import emit, say


@click.group("secret")
def secret_command() -> None:
    """Keep connection strings in the system's keychain, for keyring://NAME."""


@secret_command.command("set")
@click.argument("name")
@click.argument("value", required=False)
def set_command(name: str, value: str | None) -> None:
    """Store a secret. Without VALUE it is asked for or read from stdin, and stays out of shell history."""
    from dynamop.engine.specs import keychain

    keychain.check_secret_name(name)
    if value is None:
        is_typed = sys.stdin.isatty()
        value = (
            click.prompt("Value", hide_input=True, err=True) if is_typed else sys.stdin.read().rstrip("\r\n")
        )
    keychain.set_secret(name, value)
    say(f"Stored. Use it as keyring://{name}")


@secret_command.command("list")
def list_command() -> None:
    """Print the names of the secrets."""
    from dynamop.engine.specs import keychain

    for name in keychain.secret_names():
        emit(name)


@secret_command.command("delete")
@click.argument("name")
def delete_command(name: str) -> None:
    """Remove a secret."""
    from dynamop.engine.specs import keychain

    keychain.delete_secret(name)
    say(f"Deleted {name}.")
