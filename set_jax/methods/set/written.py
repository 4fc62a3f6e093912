"""From the answers that another program has had SET's models write, such as T5X, to grids."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Literal

import msgspec
import numpy as np

from set_jax.methods.set import decoding, process, texts
from set_jax.methods.set.decoding import Decoder, LogProbs
from set_jax.methods.set.prompts import OUTSIDE, SEPARATOR, SPECIAL_ANSWERS, Prompts
from set_jax.methods.words import Place, nearest_place, split_words
from set_jax.procedure import PROPARA, UNKNOWN, Grid, Procedure, Scheme, Track

Kind = Literal["state", "location"]
KINDS: tuple[Kind, ...] = ("state", "location")
UNKNOWN_TOKEN = "\u2047"  # How SentencePiece writes one.


class Question(msgspec.Struct, frozen=True):
    """Which cell an example asks about. As JSON, this is its id."""

    kind: Kind
    procedure: str
    digest: str  # Of the procedure, since data sets and splits may share ids.
    entity: int  # Its number from 0, since a name may be listed twice.
    step: int | None  # None if one answer holds every step's.


def digest(procedure: Procedure) -> str:
    content = msgspec.json.encode((procedure.steps, procedure.entities))
    return hashlib.sha256(content).hexdigest()[:8]


def questions(
    grid: Grid, prompts: Prompts, kind: Kind, taught: Literal["all", "asked"] = "all"
) -> Iterator[tuple[Question, texts.Text]]:
    procedure, content = grid.procedure, digest(grid.procedure)
    for entity, track in enumerate(grid.tracks):
        alone = Grid(replace(procedure, entities=(track.name,)), (track,), grid.scheme)
        if kind == "state":
            asked = texts.state_texts(alone, prompts)
        else:
            asked = texts.location_texts(alone, prompts, taught)
        for text in asked:
            step = None if prompts.wording == "process" else text.step
            yield Question(kind, procedure.id, content, entity, step), text


@dataclass
class Answers:
    texts: dict[Question, str] = field(default_factory=dict)
    scores: dict[Question, dict[str, float]] = field(default_factory=dict)  # Of each state's word.


def num_states(answers: Answers, scheme: Scheme) -> Literal[5, 6]:
    """Whether the model joins `prior` and `post`, as its answers show."""
    states = (text for question, text in answers.texts.items() if question.kind == "state")
    words = {word.strip() for text in states for word in text.split(SEPARATOR)}
    words.update(*answers.scores.values())
    return 5 if scheme == PROPARA and OUTSIDE in words and not {"prior", "post"} & words else 6


class Reader:
    """Merges one procedure's answers. A missing one is refused by name."""

    def __init__(
        self, procedure: Procedure, answers: Answers, prompts: Prompts, labels: Sequence[str] = ()
    ) -> None:
        self._procedure, self._answers, self._prompts = procedure, answers, prompts
        self._digest, self._steps = digest(procedure), len(procedure.steps)
        self._labels = {prompts.location_target(each): each for each in (*labels, *SPECIAL_ANSWERS)}
        self._words = [split_words(step, n) for n, step in enumerate(procedure.steps, 1)]

    def grid(self, decoder: Decoder) -> Grid:
        tracks = (self._track(entity, decoder) for entity in range(len(self._procedure.entities)))
        return Grid(self._procedure, tuple(tracks), decoder.scheme)

    def _track(self, entity: int, decoder: Decoder) -> Track:
        name = self._procedure.entities[entity]
        states = decoder.states(self._log_probs(entity, decoder.kind), self._procedure, name)
        if (whole := self._whole("location", entity)) is not None:
            found = [self._place(text, step) if text else None for step, text in enumerate(whole)]
            return decoder.track(name, states, process.places(found, self._steps))
        places = {
            step: self._place(self._text("location", entity, step), step)
            for step in decoder.asked_steps(states)
        }
        return decoder.track(name, states, places)

    def _log_probs(self, entity: int, kind: str) -> LogProbs:
        if (whole := self._whole("state", entity)) is not None:
            return process.state_log_probs(whole, self._steps, self._prompts)
        targets, rows = self._prompts.state_targets, []
        for step in range(1, self._steps + 1):
            scores = self._answers.scores.get(self._question("state", entity, step), {})
            if scores.keys() >= set(targets):
                rows.append([scores[target] for target in targets])
                continue
            if scores or kind not in ("raw", "rules"):
                advice = f"{kind!r} needs the output of t5x/infer_scores.gin too"
                raise self._missing("score of each state", entity, step, advice)
            text = self._text("state", entity, step)
            fallback = "prior" if self._prompts.scheme == PROPARA else OUTSIDE
            text = text if text in targets else self._prompts.state_target(fallback)
            rows.append([0.0 if target == text else process.DOUBT for target in targets])
        return np.array(rows)

    def _place(self, text: str, step: int) -> Place:
        """In the procedure's own spelling if it has these words; otherwise as written."""
        if (label := self._labels.get(text)) or not text:
            return Place(label or UNKNOWN)
        pieces = (re.escape(piece.strip()) for piece in text.lower().split(UNKNOWN_TOKEN))
        pattern = re.compile(rf"(?<!\S)(?=({' ?[^a-z0-9 ]+ ?'.join(pieces)})(?!\S))")
        spans = []
        for words in self._words:
            spelt = [unicodedata.normalize("NFKC", word.text).replace(" ", "") for word in words]
            starts = list(accumulate((len(word) + 1 for word in spelt), initial=0))
            for match in pattern.finditer(" ".join(spelt)):
                first, last = starts.index(match.start(1)), starts.index(match.end(1) + 1) - 1
                spans.append(words[first].span._replace(end=words[last].span.end))
        if spans and text != UNKNOWN_TOKEN:
            return nearest_place(self._procedure, spans, step)
        return Place(UNKNOWN if UNKNOWN_TOKEN in text else text)

    def _whole(self, kind: Kind, entity: int) -> list[str] | None:
        text = self._answers.texts.get(self._question(kind, entity, None))
        return None if text is None else [part.strip() for part in text.split(SEPARATOR)]

    def _text(self, kind: Kind, entity: int, step: int) -> str:
        if (text := self._answers.texts.get(self._question(kind, entity, step))) is None:
            raise self._missing(kind, entity, step, f"infer the {kind}s into the same folder")
        return text.strip()

    def _question(self, kind: Kind, entity: int, step: int | None) -> Question:
        return Question(kind, self._procedure.id, self._digest, entity, step)

    def _missing(self, what: str, entity: int, step: int, advice: str) -> LookupError:
        name = self._procedure.entities[entity]
        cell = f"{name!r} in step {step} of procedure {self._procedure.id!r}"
        return MissingAnswerError(f"has no {what} for {cell}; {advice}")


class MissingAnswerError(LookupError):
    pass


def grids(
    procedures: Sequence[Procedure],
    answers: Answers,
    scheme: Scheme,
    kind: str,
    train: Sequence[Grid] = (),
) -> list[Grid]:
    """`kind` is a DECODING. Those over a chain count it from the training set."""
    prompts = Prompts(num_states=num_states(answers, scheme), scheme=scheme)
    calibration = decoding.counted(train, scheme)
    decoder, labels = Decoder.calibrated(kind, calibration, prompts), calibration["labels"]
    return [Reader(procedure, answers, prompts, labels).grid(decoder) for procedure in procedures]
