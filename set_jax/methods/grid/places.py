"""Every location that a cell may take, numbered: learnt labels first, then runs of words."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from set_jax.methods.words import (
    ARTICLES,
    Place,
    Stems,
    location_stems,
    nearest_place,
    procedure_words,
    runs,
    unspelt_locations,
)
from set_jax.procedure import ABSENT, PROPARA, UNKNOWN, Grid, Procedure, Scheme, Span, aliases

MAX_WORDS = 5
NO_PLACE, UNKNOWN_PLACE = -1, 0
PRONOUNS = ("it", "they", "them", "this", "these", "that", "there")
MIN_LABEL_USES = 3  # Procedures in which a location must be no span, to become a label.


class Places:
    """Runs that differ only in inflection or case are one place, and have one number.

    `run_numbers[w, n]` numbers the run of `n + 1` words from word `w`.
    """

    def __init__(
        self, procedure: Procedure, labels: Sequence[str], scheme: Scheme = PROPARA
    ) -> None:
        self.procedure, self.labels, self.scheme = procedure, labels, scheme
        self.words = words = procedure_words(procedure.steps)
        self._numbers = {_key(label): number for number, label in enumerate(labels)}
        self._spans: dict[int, list[Span]] = defaultdict(list)
        self.run_numbers = np.full((len(words), MAX_WORDS), NO_PLACE, np.int32)
        self._clauses: list[int] = []
        for key, first, last in runs(words, MAX_WORDS):
            number = self._numbers.setdefault(key, len(self._numbers))
            self.run_numbers[first, last - first] = number
            self._spans[number].append(Span(*words[first].span[:2], words[last].span.end))
            if last > first and words[first + 1].text in ARTICLES:
                self._clauses.append(number)

    def number(self, location: str) -> int:
        return NO_PLACE if location == ABSENT else self._numbers.get(_key(location), NO_PLACE)

    def impossible(self, entity: str) -> list[int]:
        """An entity is not in itself, and neither "it" nor "shake the jar" names a place."""
        numbers = (*map(self.number, (*aliases(entity), *PRONOUNS)), *self._clauses)
        return [number for number in numbers if number >= len(self.labels)]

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
