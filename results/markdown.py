"""Writes the tables of the results and the benchmarks."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Short rows end in empty cells. Empty if there are no rows."""
    padded = ([*row, *[""] * (len(header) - len(row))] for row in (header, *rows))
    head, *body = (f"| {' | '.join(map(str, row))} |" for row in padded)
    return "\n".join([head, "|---" * len(header) + "|", *body]) if body else ""
