"""A procedure as IEN sees it: words, verbs, and the mentions of entities and of candidates."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

from set_jax.methods.ien import tagging
from set_jax.methods.words import ARTICLES, Place, nearest_place, split_words
from set_jax.procedure import ABSENT, UNKNOWN, Grid, Procedure, Span, aliases

Lemmas = tuple[str, ...]
Mentions = dict[int, range]  # By step, the words of the first mention in it.

MOST_LABELS = 32


class Reading:
    """The candidate locations are the `labels`, the noun phrases, and then any `extra` ones."""

    def __init__(
        self, procedure: Procedure, labels: Sequence[str], extra: Iterable[str] = ()
    ) -> None:
        self.procedure, self.labels = procedure, labels
        steps = [split_words(text, number) for number, text in enumerate(procedure.steps, 1)]
        self.words = [word for own in steps for word in own]
        self._lemmas = tuple(tagging.lemma(word.text) for word in self.words)
        self._starts: dict[str, list[int]] = {}
        for index, lemma in enumerate(self._lemmas):
            self._starts.setdefault(lemma, []).append(index)
        self.verbs: list[bool] = []
        keys = [*map(_lemmas_of, labels)]
        for own, first in zip(steps, accumulate(map(len, steps), initial=0), strict=False):
            texts = [word.text for word in own]
            plain = tagging.tags(texts)
            mended = tagging.with_missed_verbs(texts, plain)
            self.verbs += [tag.startswith("VB") for tag in mended]
            for phrase in (*tagging.noun_phrases(mended), *tagging.noun_phrases(plain)):
                if not (own[phrase[0]].is_punctuation or own[phrase[-1]].is_punctuation):
                    keys.append(self._lemmas[first + phrase.start : first + phrase.stop])
        self._numbers = {
            key: n for n, key in enumerate(dict.fromkeys([*keys, *map(_lemmas_of, extra)]))
        }
        self.candidates = [
            {} if key in ((ABSENT,), (UNKNOWN,)) else self._mentions(key) for key in self._numbers
        ]

    def entity_mentions(self, entity: str) -> Mentions:
        """In each step, of the longest alias that occurs there."""
        names = sorted(map(_lemmas_of, aliases(entity)), key=len)
        return {step: words for name in names for step, words in self._mentions(name).items()}

    def number(self, location: str) -> int | None:
        return self._numbers.get(_lemmas_of(location))

    def place(self, number: int, step: int) -> Place:
        """In the text's own words, unless it is a label."""
        spans = [
            Span(at, self.words[words[0]].span.start, self.words[words[-1]].span.end)
            for at, words in self.candidates[number].items()
        ]
        place = nearest_place(self.procedure, spans, step) if spans else Place(UNKNOWN)
        return place._replace(text=self.labels[number]) if number < len(self.labels) else place

    def _mentions(self, key: Lemmas) -> Mentions:
        found: Mentions = {}
        for first in self._starts.get(key[0], ()):
            words, step = range(first, first + len(key)), self.words[first].span.step
            is_match = self._lemmas[first : words.stop] == key
            if is_match and self.words[words[-1]].span.step == step:
                found.setdefault(step, words)
        return found


def learn_labels(grids: Sequence[Grid]) -> list[str]:
    """The candidates of every procedure. Where locations are names, the commonest join them."""
    uses = Counter(
        place for grid in grids if grid.scheme.exact_locations for place in gold_locations(grid)
    )
    distinct: dict[Lemmas, str] = {}
    for label in (ABSENT, UNKNOWN, *(place for place, _ in uses.most_common())):
        distinct.setdefault(_lemmas_of(label), label)
    return [*distinct.values()][:MOST_LABELS]


def gold_locations(grid: Grid) -> list[str]:
    return sorted({each for track in grid.tracks for each in track.locations} - {ABSENT, UNKNOWN})


def candidate_recall(grids: Sequence[Grid], labels: Sequence[str]) -> float:
    """The share of each procedure's distinct, named gold locations that are candidates."""
    readings = ((Reading(grid.procedure, labels), gold_locations(grid)) for grid in grids)
    found = [reading.number(each) is not None for reading, own in readings for each in own]
    return sum(found) / max(len(found), 1)


def _lemmas_of(name: str) -> Lemmas:
    words = [word.text for word in split_words(name.replace(" 's", "'s"))]
    return tuple(map(tagging.lemma, words[len(words) > 1 and words[0] in ARTICLES :]))
