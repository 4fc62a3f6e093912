"""Maps participants to the lemmatised names by which the sentence-level evaluator knows them."""

from collections.abc import Mapping, Sequence

MAX_EDITS = 2

# The official evaluator's own list of names that are too far from their lemma.
OFFICIAL_ALIASES = {
    "alternating current": "alternate current",
    "fixed nitrogen": "nitrogen",
    "living things": "live thing",
    "red giant star": "star",
    "refrigerent liquid": "liquid",
    "remains of living things": "remains of live thing",
    "retina's rods and cones": "retina 's rod and cone",
}


def resolve(alias: str, lexicon: Sequence[str], fallbacks: Mapping[str, str]) -> str | None:
    """The name in one paragraph's lexicon that a lower-case alias stands for."""
    if alias in lexicon:
        return alias
    near_names = (name for name in lexicon if _within_edits(alias, name, MAX_EDITS))
    return next(near_names, fallbacks.get(alias))


def _within_edits(first: str, second: str, edits: int) -> bool:
    """Whether the Levenshtein distance is at most `edits`."""
    if abs(len(first) - len(second)) > edits:
        return False
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return edits > 0 and any(
                _within_edits(first[index + left :], second[index + right :], edits - 1)
                for left, right in ((1, 1), (1, 0), (0, 1))
            )
    return True
