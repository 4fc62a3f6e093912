"""`python -m results [ROW...]`: measures rows, and rewrites the tables of docs/results.md."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from results import rows, tables
from set_jax.errors import InputError

PAGE = Path(__file__).parents[1] / "docs/results.md"


def main(
    names: Annotated[
        list[str] | None, typer.Argument(help="Rows, as the tables name them.")
    ] = None,
    runs: Annotated[Path, typer.Option(help="The folder to train in.")] = Path("runs"),
    seeds: Annotated[int | None, typer.Option(min=1, help="In place of each row's own.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Replace recorded predictions.")] = False,
    against: Annotated[
        str | None, typer.Option(help="Only compare the recorded rows with this one.")
    ] = None,
) -> None:
    """Train and score the named rows, skipping what is done, and rewrite docs/results.md."""
    known = rows.load()
    try:
        for name in {*(names or ()), against} - {*known, None}:
            raise InputError(f"there is no row {name!r}; use one of {', '.join(known)}")
        if against:
            for name in names or ():
                print(f"{name} minus {against}: {tables.difference(name, against)}")
            return
        for row in map(known.__getitem__, names or ()):
            from results import running

            running.measure(row, runs, seeds or row.seeds, again)
        PAGE.write_text(tables.refreshed(PAGE.read_text("utf-8")), "utf-8")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(2) from None


if __name__ == "__main__":
    typer.run(main)
