"""`airgrid backup` and `airgrid restore`"""

from pathlib import Path
from typing import Annotated

import typer

cli = typer.Typer()


@cli.command()
def backup(file: Annotated[Path, typer.Argument(dir_okay=False, help="The archive to write.")]) -> None:
    """Save the whole database: data, models, results and keys."""
    from app.embedded import backups
    from app.settings import Settings

    backups.back_up(Settings(), file)
    print(f"Saved {file.stat().st_size / 1e6:,.1f} MB in {file}.")


@cli.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An archive of `backup`.")]) -> None:
    """Load a backup into a new data folder or an empty database."""
    from app.embedded import backups
    from app.settings import Settings

    backups.restore(Settings(), file)
    print("Restored. Start `airgrid serve`.")
