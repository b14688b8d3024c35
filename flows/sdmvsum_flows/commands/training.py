"""Commands that train and evaluate networks."""

import typer

app = typer.Typer()
