"""How a corpus is cut into parts, and the parts dealt to shards."""

import re
from typing import NamedTuple

from set_jax.errors import InputError

# Parts start small, for an early result, and double in size, so that a large corpus has few.
FIRST_SIZE = 64
LAST_SIZE = 4096
PARTS_OF_A_SIZE = 64


class Shard(NamedTuple):
    number: int = 0
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not match or int(match[1]) >= int(match[2]):
            raise InputError("write I/N, with I from 0 to N-1, such as 0/4", f"--shard {text}")
        return cls(int(match[1]), int(match[2]))

    def owns(self, part: int) -> bool:
        return part % self.total == self.number


def sizes(records: int) -> list[int]:
    """Of each part of a corpus of this many records."""
    found: list[int] = []
    while records > 0:
        found.append(min(_size(len(found)), records))
        records -= found[-1]
    return found


def name_of(part: int) -> str:
    return f"part-{part:05}.jsonl"


def number_of(name: str) -> int | None:
    return int(match[1]) if (match := re.fullmatch(r"part-(\d+)\.jsonl", name)) else None


def _size(part: int) -> int:
    return min(FIRST_SIZE << part // PARTS_OF_A_SIZE, LAST_SIZE)
