"""Scores the recorded predictions, and writes the tables of docs/results.md."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from statistics import fmean
from typing import Any

from results import markdown, records, rows
from set_jax.data import datasets
from set_jax.errors import InputError
from set_jax.procedure import Grid
from set_jax.scoring import document, report, spread

Scores = dict[str, Any]
Column = Callable[[Scores], str]

_CATS = ("cat1", "cat2", "cat3")
_TABLE = re.compile(r"(<!-- results: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _figures(metric: str, *keys: str, within: str | None = None) -> Column:
    def column(scores: Scores) -> str:
        own = scores[metric][within] if within else scores[metric]
        return "/".join(_percent(metric, own[key]) for key in keys)

    return column


def _f1(metric: str) -> Column:
    def column(scores: Scores) -> str:
        deviation = scores["spread"] and f" ± {_percent(metric, scores['spread'][metric]['f1'])}"
        bounds = ", ".join(_percent(metric, bound) for bound in scores["interval"])
        return f"**{_percent(metric, scores[metric]['f1'])}**{deviation or ''} [{bounds}]"

    return column


def _percent(metric: str, value: float) -> str:
    return f"{value * (100 if metric == 'document' else 1):.1f}"


def _by_mention(part: str) -> Column:
    return lambda scores: _figures("sentence", *_CATS)(scores[part])


def _runs(scores: Scores) -> str:
    runs = scores["records"]
    minutes = [each.minutes for each in runs if each.minutes is not None]
    time = f"{fmean(minutes):.0f} min on " if minutes else "shipped; scored on "
    return f"{len(runs)}; {time}{', '.join(sorted({each.hardware for each in runs}))}"


_PROPARA = {
    "P/R": _figures("document", "precision", "recall"),
    "F1": _f1("document"),
    "Cat-1/2/3": _figures("sentence", *_CATS),
    "Macro/micro": _figures("sentence", "macro", "micro"),
}
_RUNS = {"Seeds; time of one": _runs}
COLUMNS: dict[str, dict[str, Column]] = {
    "propara": _PROPARA | _RUNS,
    "ien": _PROPARA | _RUNS,
    "ablations": {name: _PROPARA[name] for name in ("F1", "Cat-1/2/3")} | _RUNS,
    "recipes": {"P/R": _figures("recipes", "precision", "recall"), "F1": _f1("recipes")} | _RUNS,
    "mentions": {
        f"{part.title()}: Cat-1/2/3": _by_mention(part) for part in ("explicit", "implicit")
    },
    "questions": {
        f"{question.title()}: P/R/F1": _figures(
            "document", "precision", "recall", "f1", within=question
        )
        for question in document.QUESTIONS
    },
}


def refreshed(page: str) -> str:
    """The page, with each marked table made anew."""
    scores_of.cache_clear()
    return _TABLE.sub(lambda found: f"{found[1]}{_table(found[2])}\n{found[3]}", page)


@cache
def scores_of(name: str) -> Scores | None:
    """Means over the seeds, with an interval of the mean F1 over resampled procedures."""
    if not (runs := records.read(name)):
        return None
    row = rows.load()[name]
    dataset = row.experiment().dataset
    gold, answers = datasets.load(dataset, "test"), datasets.answers(dataset, "test")
    systems = _systems(name, runs, gold, 1)
    by_mention = "mentions" in (*row.tables, *row.published)
    options: dict[str, Any] = {
        "sentence_level": datasets.has_sentence_level(dataset, "test"),
        "texts": {g.procedure.id: g.procedure.steps for g in gold} if by_mention else None,
    }
    reports = {
        run.seed: report.score(answers, own.rows, seed=None, **options)
        for run, own in zip(runs, systems, strict=True)
    }
    scores = spread.over_seeds(reports) | {"records": runs}
    for part in ("explicit", "implicit") * by_mention:
        scores[part] = spread.over_seeds({s: r["by_mention"][part] for s, r in reports.items()})
    return scores | {"interval": report.weighted_f1(answers, systems)["interval"]}


def difference(name: str, other: str) -> str:
    """One row's mean F1 minus another's, with the interval of a paired bootstrap."""
    known = rows.load()
    dataset = known[name].experiment().dataset
    if dataset != known[other].experiment().dataset:
        raise InputError(f"the rows {name!r} and {other!r} are of different data sets")
    gold, systems = datasets.load(dataset, "test"), []
    for row, weight in ((name, 1), (other, -1)):
        if not (runs := records.read(row)):
            raise InputError(f"the row {row!r} is not measured yet")
        systems += _systems(row, runs, gold, weight)
    found = report.weighted_f1(datasets.answers(dataset, "test"), systems)
    metric = "recipes" if dataset == "recipes" else "document"
    return "{} [{}, {}]".format(*(_percent(metric, x) for x in (found["f1"], *found["interval"])))


def _systems(
    name: str, runs: list[records.Record], gold: list[Grid], weight: float
) -> list[report.System]:
    """A row's runs, which share the weight."""
    predicted = ([row for grid in run.grids(gold) for row in grid.rows()] for run in runs)
    return [report.System(weight / len(runs), own, name) for own in predicted]


def _table(name: str) -> str:
    columns = COLUMNS[name]

    def lines(row: rows.Row) -> Iterator[list[str]]:
        scores = scores_of(row.name)
        cells = [column(scores) for column in columns.values()] if scores else ["not measured"]
        yield [row.title, f"`{row.name}`", *cells]
        if name in row.published:
            yield ["", "*published*", *(f"*{x}*" * bool(x) for x in row.published[name])]

    own = (row for row in rows.load().values() if name in (*row.tables, *row.published))
    return markdown.table(["Model", "Row", *columns], (line for row in own for line in lines(row)))
