"""The `sdmvsum` command."""

import sys

import typer

from sdmvsum_data.errors import UsageError
from sdmvsum_flows.commands import building, sharing, training

app = typer.Typer(
    help="Turn videos into training data for script-driven video summarization, and train on it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (building, sharing, training):
    app.add_typer(group.app)


def main() -> None:
    try:
        app()
    except (UsageError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
