"""Every location that a cell may take, numbered: learnt labels first, then runs of words."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from set_jax.methods.words import (
    Place,
    Stems,
    location_stems,
    nearest_place,
    procedure_words,
    stems,
    unspelt_locations,
)
from set_jax.procedure import ABSENT, PROPARA, UNKNOWN, Grid, Procedure, Scheme, Span

MAX_WORDS = 5
NO_PLACE = -1
ARTICLES = {"a", "an", "the"}
MIN_LABEL_USES = 3  # Procedures in which a location must be no span, to become a label.


class Places:
    """Runs that differ only in inflection or case are one place, and have one number.

    `run_numbers[w, n]` numbers the run of `n + 1` words from word `w`. A run stays within a step,
    has no punctuation at either end and no leading article.
    """

    def __init__(
        self, procedure: Procedure, labels: Sequence[str], scheme: Scheme = PROPARA
    ) -> None:
        self.procedure, self.labels, self.scheme = procedure, labels, scheme
        self.words = words = procedure_words(procedure)
        self._numbers = {_key(label): number for number, label in enumerate(labels)}
        self._spans: dict[int, list[Span]] = defaultdict(list)
        self.run_numbers = np.full((len(words), MAX_WORDS), NO_PLACE, np.int32)
        all_stems = stems(words)
        for first, word in enumerate(words):
            if word.is_punctuation or word.text in ARTICLES:
                continue
            for extra, last in enumerate(words[first : first + MAX_WORDS]):
                if last.span.step == word.span.step and not last.is_punctuation:
                    key = all_stems[first : first + extra + 1]
                    number = self._numbers.setdefault(key, len(self._numbers))
                    self.run_numbers[first, extra] = number
                    self._spans[number].append(Span(word.span.step, word.span.start, last.span.end))

    def number(self, location: str) -> int:
        return NO_PLACE if location == ABSENT else self._numbers.get(_key(location), NO_PLACE)

    def place(self, number: int, step: int) -> Place:
        if number not in self._spans:
            return Place(self.labels[number])
        place = nearest_place(self.procedure, self._spans[number], step)
        keeps_spelling = self.scheme.exact_locations and number < len(self.labels)
        return place._replace(text=self.labels[number]) if keeps_spelling else place


def learn_labels(grids: Sequence[Grid]) -> list[str]:
    """Unknown, then the locations that annotators often gave though the text does not name them."""
    spellings: dict[Stems, str] = {}
    if any(grid.scheme.exact_locations for grid in grids):
        for location in (UNKNOWN, *unspelt_locations(grids)):
            spellings.setdefault(_key(location), location)
        return list(spellings.values())
    uses: Counter[Stems] = Counter()
    for grid in grids:
        places = Places(grid.procedure, [UNKNOWN])
        locations = sorted({place for track in grid.tracks for place in track.locations} - {ABSENT})
        unnamed = {_key(each): each for each in locations if places.number(each) == NO_PLACE}
        uses.update(unnamed.keys())
        spellings = unnamed | spellings
    return [UNKNOWN, *sorted(spellings[key] for key in uses if uses[key] >= MIN_LABEL_USES)]


def _key(location: str) -> Stems:
    first, _, rest = location.partition(" ")
    return location_stems(rest if rest and first.lower() in ARTICLES else location)
