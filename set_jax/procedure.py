"""What every part of set-jax passes around: a `Procedure` goes in and a `Grid` comes out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from set_jax.errors import InputError

ABSENT = "-"
UNKNOWN = "?"
LOCATION_ADVICE = f"write {UNKNOWN!r} for unknown or {ABSENT!r} for absent"

MAX_STEPS = 2_000
MAX_ENTITIES = 500
MAX_TEXT_BYTES = 1_000_000


@dataclass(frozen=True)
class Procedure:
    """Steps of text and the entities to follow through them.

    An entity's name may list aliases, separated by `;`. `source` says where the procedure was
    read, for error messages. `are_supplies` says that the entities are a list of ingredients or
    supplies, which exist from the start and are followed into whatever they are mixed with.
    """

    id: str
    steps: tuple[str, ...]
    entities: tuple[str, ...] = ()
    source: str | None = field(default=None, compare=False)
    are_supplies: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if not self.steps:
            raise self.error("has no steps")
        if not all(isinstance(text, str) for text in (*self.steps, *self.entities)):
            raise self.error("has a step or an entity that is not a string")
        try:
            size = sum(len(text.encode()) for text in (*self.steps, *self.entities))
        except UnicodeEncodeError:
            raise self.error("has text that is not UTF-8") from None
        for count, limit, unit in (
            (len(self.steps), MAX_STEPS, "steps"),
            (len(self.entities), MAX_ENTITIES, "entities"),
            (size, MAX_TEXT_BYTES, "bytes of text"),
        ):
            if count > limit:
                raise self.error(f"has {count:,} {unit}; the limit is {limit:,}")
        for number, step in enumerate(self.steps, 1):
            if not step.strip():
                raise self.error(f"has no text in step {number}")
        if not all(aliases(entity) for entity in self.entities):
            raise self.error("has an entity with no name")

    def error(self, cause: str) -> InputError:
        return InputError(f"procedure {self.id!r} {cause}", self.source)


def aliases(entity: str) -> list[str]:
    return [alias.strip() for alias in entity.split(";") if alias.strip()]


def mentions(step: str, entity: str) -> bool:
    return any(alias.lower() in step.lower() for alias in aliases(entity))


class Span(NamedTuple):
    """The characters `start:end` of a step; steps count from 1."""

    step: int
    start: int
    end: int


class Row(NamedTuple):
    """One line of ProPara's six-column leaderboard format."""

    paragraph: str
    step: int
    participant: str
    action: str
    before: str
    after: str


@dataclass(frozen=True)
class Track:
    """One entity's T states and T+1 locations, the first of which is before step 1.

    Predictions also have each state's probability, and the words behind each location.
    """

    name: str
    states: tuple[str, ...]
    locations: tuple[str, ...]
    confidences: tuple[float, ...] | None = None
    spans: tuple[Span | None, ...] | None = None


class Scheme(ABC):
    """A label scheme: its states, and how they go with each other and with locations."""

    name: ClassVar[str]
    states: ClassVar[tuple[str, ...]]
    successors: ClassVar[Mapping[str, tuple[str, ...]]]
    actions: ClassVar[Mapping[str, str]]  # Each state's word in the six-column format.
    events: ClassVar[tuple[str, ...]]  # The states in which an entity may arrive or vanish.
    # Whether locations are names that count as spelt, in the text or not, rather than its words.
    exact_locations: ClassVar[bool]

    @abstractmethod
    def contradiction(self, track: Track) -> str | None:
        """Says where a track of the right length breaks the scheme."""

    def action(self, state: str) -> str:
        return self.actions[state]

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(self.name)


class ProParaScheme(Scheme):
    """ProPara's label scheme, under which states follow from locations."""

    name = "propara"
    states = ("prior", "post", "exist", "move", "create", "destroy")
    successors: ClassVar = {
        "prior": ("prior", "create"),
        **dict.fromkeys(("create", "exist", "move"), ("exist", "move", "destroy")),
        **dict.fromkeys(("destroy", "post"), ("post", "create")),
    }
    events = ("create", "move", "destroy")
    actions: ClassVar = {
        **dict.fromkeys(("prior", "post", "exist"), "NONE"),
        **{state: state.upper() for state in ("create", "destroy", "move")},
    }
    exact_locations = False

    def states_of(self, locations: Sequence[str]) -> tuple[str, ...]:
        states = []
        has_existed = False
        for before, after in pairwise(locations):
            has_existed = has_existed or before != ABSENT
            if before == ABSENT and after == ABSENT:
                states.append("post" if has_existed else "prior")
            elif before == ABSENT:
                states.append("create")
            elif after == ABSENT:
                states.append("destroy")
            else:
                states.append("exist" if before == after else "move")
        return tuple(states)

    def contradiction(self, track: Track) -> str | None:
        """Says where the states disagree with the locations. A move may end where it began."""
        implied_states = self.states_of(track.locations)
        for step, (state, implied) in enumerate(zip(track.states, implied_states, strict=True), 1):
            if state != implied and (state, implied) != ("move", "exist"):
                before, after = track.locations[step - 1 : step + 1]
                change = f"{before!r} to {after!r} is {implied!r}"
                return f"has state {state!r} in step {step}, but {change}"
        return None


class RecipesScheme(Scheme):
    """Recipes' label scheme: an ingredient takes part in a step (`exist`) or does not.

    `-` means "not used yet". States do not follow from locations, and any pairing is valid: a new
    location counts as a change only in an `exist` step.
    """

    name = "recipes"
    states = ("exist", "outside")
    successors: ClassVar = dict.fromkeys(states, states)
    events = ("exist",)
    actions: ClassVar = {state: state.upper() for state in states}
    exact_locations = True

    def contradiction(self, track: Track) -> str | None:
        for step, state in enumerate(track.states, 1):
            if state not in self.states:
                return f"has state {state!r} in step {step}; Recipes has only 'exist' and 'outside'"
        return None


PROPARA, RECIPES = ProParaScheme(), RecipesScheme()
SCHEMES: dict[str, Scheme] = {scheme.name: scheme for scheme in (PROPARA, RECIPES)}


def check_scheme_name(name: str, source: Path) -> None:
    if name not in SCHEMES:
        raise InputError(f"there is no label scheme {name!r}", source)


def scheme_of(row: Row) -> Scheme:
    """The schemes share no action, so one row tells which it is under."""
    return RECIPES if row.action in RECIPES.actions.values() else PROPARA


class Attention(NamedTuple):
    """How much each of some entities or locations attended to each entity, in one step."""

    step: int
    kind: Literal["entities", "locations"]
    rows: Sequence[str]
    entities: Sequence[str]
    weights: Sequence[Sequence[float]]  # A row's sum to 1.


@dataclass(frozen=True)
class Grid:
    """A track for each entity of a procedure. One that breaks its scheme cannot be built."""

    procedure: Procedure
    tracks: tuple[Track, ...]
    scheme: Scheme = field(default=PROPARA, repr=False)
    attention: tuple[Attention, ...] = field(default=(), repr=False, compare=False)  # From IEN.

    def __post_init__(self) -> None:
        if tuple(track.name for track in self.tracks) != self.procedure.entities:
            raise self.procedure.error("needs one track for each entity, in order")
        for track in self.tracks:
            if fault := self._fault(track):
                raise self.procedure.error(f"is not valid: {track.name!r} {fault}")

    def _fault(self, track: Track) -> str | None:
        steps = len(self.procedure.steps)
        if len(track.locations) != steps + 1:
            return (
                f"has {len(track.locations)} locations, but needs {steps + 1}: "
                "one for the start and one after each step"
            )
        if len(track.states) != steps:
            return f"has {len(track.states)} states for {steps} steps"
        if not all(location.strip() for location in track.locations):
            return f"has an empty location; {LOCATION_ADVICE}"
        return self.scheme.contradiction(track)

    def __getitem__(self, entity: str) -> Track:
        """By its whole name, or by an alias that no other entity has."""
        if whole := {track.name: track for track in self.tracks}.get(entity):
            return whole
        found = [track for track in self.tracks if entity in aliases(track.name)]
        if len(found) != 1:
            raise KeyError(f"{entity!r} is not one entity among {list(self.procedure.entities)}")
        return found[0]

    def rows(self) -> Iterator[Row]:
        for track in self.tracks:
            changes = zip(track.states, pairwise(track.locations), strict=True)
            for step, (state, (before, after)) in enumerate(changes, 1):
                action = self.scheme.action(state)
                yield Row(self.procedure.id, step, track.name, action, before, after)
