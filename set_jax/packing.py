"""Lays examples end to end in rows of fixed length, for training and for prediction."""

from bisect import bisect_left, insort
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.sharding import Mesh

from set_jax.mesh import own_rows

Features = Mapping[str, Mapping[str, Any]]  # Axis, then feature; an array's first axis is its own.
Batch = dict[str, dict[str, Any]]  # The same with rows first, and each axis's `segments`.

SOURCE = "source"  # The axis that the encoder reads, and so the one that sets the cost.
_ATTENTION_PARITY = 1024  # The row length at which attention costs about as much as all else.


class Example(NamedTuple):
    id: str
    features: Features

    def length(self, axis: str = SOURCE) -> int:
        return len(next(iter(self.features[axis].values())))


def pack(
    rows: Sequence[Sequence[Example]], lengths: Mapping[str, int], mesh: Mesh | None = None
) -> Batch:
    """Pads with zeros. The examples of a row are its segments 1, 2, and so on.

    Given a mesh, it leaves empty the rows of other hosts.
    """
    first = next(example for row in rows for example in row)
    if mesh:
        own = own_rows(mesh, len(rows))
        rows = [row if number in own else [] for number, row in enumerate(rows)]
    batch: Batch = {}
    for axis, length in lengths.items():
        batch[axis] = arrays = {
            name: np.zeros((len(rows), length, *value.shape[1:]), value.dtype)
            for name, value in first.features[axis].items()
        }
        arrays["segments"] = np.zeros((len(rows), length), np.int32)
        for number, row in enumerate(rows):
            start = 0
            for segment, example in enumerate(row, 1):
                span = number, slice(start, start := start + example.length(axis))
                arrays["segments"][span] = segment
                for name, value in example.features[axis].items():
                    arrays[name][span] = value
    return batch


def ladder(length: int) -> int:
    """Rounds up to 2, 3, 4, 6, 8, 12, 16..., so that few shapes are ever compiled."""
    power = 1 << max(length - 1, 1).bit_length()
    return power * 3 // 4 if 4 * length <= 3 * power and power > 2 else power


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def cut(items: Sequence, size: int) -> list:
    """Consecutive slices, of which only the last may be shorter."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def fill_rows(lengths: Sequence[int], capacity: int, slots: int) -> list[list[int]]:
    """Best-fit decreasing: the indices in each row, at most `slots` of them."""
    rows: list[list[int]] = []
    gaps: list[tuple[int, int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        best = bisect_left(gaps, (lengths[index], 0))
        gap, row = gaps.pop(best) if best < len(gaps) else (capacity, len(rows))
        if row == len(rows):
            rows.append([])
        rows[row].append(index)
        if len(rows[row]) < slots:
            insort(gaps, (gap - lengths[index], row))
    return rows


def cost(rows: int, length: int) -> int:
    """In proportion to the time that the encoder takes over rows of that length."""
    return rows * length * (length + _ATTENTION_PARITY)
