"""How alike two answers are at document level. An answer reads like `a OR b AND c`."""

from collections.abc import Callable
from functools import lru_cache

from set_jax.scoring.stemming import CACHE_SIZE, stemmed_phrase

AND = " AND "
OR = " OR "

_DETERMINERS = frozenset(
    ("a", "an", "the", "your", "his", "their", "my", "another", "other", "this", "that")
)


def name_similarity(first: str, second: str) -> float:
    return _similarity(first, second, _name_alternatives)


def location_similarity(first: str, second: str) -> float:
    return _similarity(first, second, _location_alternatives)


@lru_cache(CACHE_SIZE)
def _similarity(first: str, second: str, alternatives: Callable[[str], set[str]]) -> float:
    """Jaccard's index, except that it counts overlapping *pairs* of groups and so can exceed 1."""
    if first == second:
        return 1.0
    first_groups, second_groups = (
        [alternatives(group.strip()) for group in answer.split(AND)] for answer in (first, second)
    )
    overlaps = sum(not one.isdisjoint(other) for one in first_groups for other in second_groups)
    union = len(first_groups) + len(second_groups) - overlaps
    return overlaps / union if union else 1.0


def _name_alternatives(group: str) -> set[str]:
    return set(group.split(OR))


def _location_alternatives(group: str) -> set[str]:
    locations = group.split(OR)
    if not all(location.strip() for location in locations):
        return {""}
    return {_normalised(location.lower()) for location in locations}


def _normalised(location: str) -> str:
    first_word, space, rest = location.partition(" ")
    return stemmed_phrase(rest if space and first_word in _DETERMINERS else location).strip()
