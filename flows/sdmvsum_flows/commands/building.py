"""Commands that make and change datasets."""

import typer

app = typer.Typer()
