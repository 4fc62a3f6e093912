"""Turns records into grids, keeping the devices busy and bad records apart."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from set_jax.data.lines import ReadError
from set_jax.data.readers.base import Record
from set_jax.errors import InputError
from set_jax.procedure import Grid, Procedure

Item = TypeVar("Item")
Result = TypeVar("Result")
Outcome = tuple[Record, Grid | InputError]
Predict = Callable[[Iterable[Procedure]], Iterator[Grid]]

# While one waits for the devices, the other parses, tokenises or decodes.
THREADS = 2


def overlapped(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """The results in order, with only a few items in hand at once."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(THREADS)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def outcomes(predict: Predict, records: Sequence[Record]) -> list[Outcome]:
    """For each record, its grid or the reason why it has none."""
    parsed = list(map(_parsed, records))
    grids = iter(_predicted(predict, [each for each in parsed if isinstance(each, Procedure)]))
    results = (next(grids) if isinstance(each, Procedure) else each for each in parsed)
    return list(zip(records, results, strict=True))


def _parsed(record: Record) -> Procedure | InputError:
    try:
        return record.parse()
    except ReadError:
        raise
    except InputError as error:
        return error.with_traceback(None)


def _predicted(predict: Predict, procedures: list[Procedure]) -> list[Grid | InputError]:
    """A model refuses a batch as a whole, so halving finds the procedures at fault."""
    try:
        return list(predict(procedures))
    except InputError as error:
        if len(procedures) == 1:
            return [error.with_traceback(None)]
    half = len(procedures) // 2
    return _predicted(predict, procedures[:half]) + _predicted(predict, procedures[half:])
