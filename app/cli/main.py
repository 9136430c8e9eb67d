"""The `airgrid` command."""

import importlib
import pkgutil
import sys

import typer

from app.cli import commands
from app.errors import AirgridError


def main() -> None:
    cli = typer.Typer(
        help="Air-quality maps with true uncertainty.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        cli.add_typer(importlib.import_module(module.name).cli)
    try:
        cli(prog_name="airgrid")
    except (AirgridError, OSError) as error:
        sys.exit(f"airgrid: {error}")


if __name__ == "__main__":
    main()
