"""The `dynamop` command: the screen when no subcommand is given, and otherwise the CLI."""

from typing import TYPE_CHECKING

from dynamop.cli.main import run

if TYPE_CHECKING:
    from dynamop.engine.launch import Launch


def _open_screen(launch: "Launch") -> int:
    from dynamop.ui.launch import open_screen

    return open_screen(launch)


def main() -> None:
    run(_open_screen)


if __name__ == "__main__":
    main()
