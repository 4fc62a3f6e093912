"""Reads ProPara's six-column leaderboard format, refusing what the official evaluator refuses."""

from pathlib import Path

from set_jax.data.lines import read_lines
from set_jax.errors import InputError
from set_jax.procedure import ABSENT, MAX_STEPS, PROPARA, SCHEMES, UNKNOWN, Row, Scheme, scheme_of

COLUMNS = ", ".join(Row._fields)

# Whether each event needs the participant to exist (before, after) it.
_EXISTS_AROUND = {"CREATE": (False, True), "DESTROY": (True, False), "MOVE": (True, True)}


class RefusalError(InputError):
    """Rows that cannot be scored. `reason` is the rule's short name, listed in docs/scoring.md."""

    def __init__(
        self, reason: str, cause: str, source: Path | str | None = None, line: int | None = None
    ) -> None:
        super().__init__(cause, source, line)
        self.reason = reason


def read_rows(
    path: Path | str, *, integer_ids: bool = True, scheme: Scheme | None = PROPARA
) -> list[Row]:
    """Reads answers or predictions, one row for each line.

    ProPara's paragraph ids are integers, so `07` and `7` name one paragraph. Other data sets
    pass `integer_ids=False`, which keeps ids as written. With no `scheme`, the first row sets it.
    """
    rows = []
    for number, line in enumerate(read_lines(path), 1):
        try:
            rows.append(_parse(line, integer_ids))
            _check_action(rows[-1], scheme)
            scheme = scheme or scheme_of(rows[0])
        except RefusalError as refusal:
            raise RefusalError(refusal.reason, refusal.cause, path, number) from None
    if not rows:
        raise RefusalError("empty", f"has no rows; each line needs {COLUMNS}", path)
    return rows


def _parse(line: str, integer_ids: bool) -> Row:
    fields = line.split("\t")
    if len(fields) < len(Row._fields):
        found = f"has {len(fields)} of 6 columns" if line else "is blank"
        raise RefusalError("columns", f"the line {found}; write {COLUMNS}, separated by tabs")
    paragraph, step, participant, action, before, after = fields[: len(Row._fields)]
    if integer_ids:
        paragraph = str(_integer("paragraph", paragraph))
    row = Row(paragraph, _integer("step", step), participant, action, before, after)
    if not 1 <= row.step <= MAX_STEPS:
        cause = f"step {step:.20} is out of range; steps count from 1, up to {MAX_STEPS:,}"
        raise RefusalError("step", cause)
    return row


def _integer(column: str, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        cause = f"{column} {text[:40]!r} is not an integer; if this line is a header, remove it"
        raise RefusalError("integer", cause) from None


def _check_action(row: Row, scheme: Scheme | None) -> None:
    if row.action not in (scheme or scheme_of(row)).actions.values():
        schemes = [scheme] if scheme else SCHEMES.values()
        known = ", or of ".join(", ".join(dict.fromkeys(s.actions.values())) for s in schemes)
        raise RefusalError("action", f"unknown action {row.action[:40]!r}; write one of {known}")
    if row.action not in _EXISTS_AROUND:
        if row.action == "NONE" and row.before != row.after:
            cause = f"NONE goes from {row.before!r} to {row.after!r}"
            raise RefusalError("none_locations", f"{cause}; make them equal or change the action")
        return
    sides = zip(
        ("before", "after"), (row.before, row.after), _EXISTS_AROUND[row.action], strict=True
    )
    for side, location, exists in sides:
        if location in ("", ABSENT) if exists else location != ABSENT:
            wanted = f"a place, or {UNKNOWN!r} if it is unknown" if exists else repr(ABSENT)
            cause = f"{row.action} has the location {location!r} {side} it; write {wanted}"
            raise RefusalError(f"{row.action.lower()}_{side}", cause)
