"""One HTML page that needs no network and has no scripts."""

from collections.abc import Iterable
from functools import cache
from typing import Any, TextIO

import jinja2

from set_jax.output import cells, timelines
from set_jax.output.summary import summarise
from set_jax.procedure import ABSENT, UNKNOWN, Grid


def write(grids: Iterable[Grid], file: TextIO) -> None:
    render("report.html", file, grids=map(cells.with_short_names, grids))


def render(template: str, file: TextIO, **values: Any) -> None:
    """Writes the page piece by piece, taking from iterators among `values` as it goes."""
    file.writelines(_environment().get_template(template).generate(values))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("set_jax.output", ""),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        ABSENT=ABSENT, UNKNOWN=UNKNOWN, cells=cells, summarise=summarise, timelines=timelines
    )
    return environment


def _printable(value: Any) -> Any:
    """Keeps the type of a string, which tells Jinja whether it is escaped already."""
    return type(value)(cells.printable(value)) if isinstance(value, str) else value
