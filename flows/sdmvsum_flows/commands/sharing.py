"""Commands that check, show and export datasets."""

import typer

app = typer.Typer()
