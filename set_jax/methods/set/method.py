"""SET: one T5 answers what happens to an entity in a step, and another where it then is."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from set_jax.methods.base import Calibration, Method, Part, Weights
from set_jax.methods.set import answering, decoding, process, texts
from set_jax.methods.set.examples import Questions
from set_jax.methods.set.prompts import SEPARATOR, Prompts
from set_jax.methods.set.written import UNKNOWN_TOKEN
from set_jax.methods.words import Place
from set_jax.packing import Example
from set_jax.procedure import PROPARA, UNKNOWN, Grid, Procedure, Track
from set_jax.scoring.report import headline_f1
from set_jax.scoring.stemming import stemmed_words
from set_jax.t5.network import Params

PARTS = ("state", "location")
SHARED = "shared"  # The one part of a model that was trained on a mixture.


def network(weights: Weights, part: str) -> Params:
    return weights[part if part in weights else SHARED]


class Subject(NamedTuple):
    """One entity of one procedure."""

    questions: Questions
    entity: str

    @property
    def steps(self) -> range:
        return range(1, len(self.questions.procedure.steps) + 1)


class Set(Method):
    @cached_property
    def prompts(self) -> Prompts:
        return Prompts(self.experiment.prompts, self.experiment.num_states, self.scheme)

    @property
    def decodings(self) -> Sequence[str]:
        return decoding.KINDS[self.scheme]

    def parts(self, train: Sequence[Grid], dev: Sequence[Grid]) -> list[Part]:
        self._examples(dev)  # Refuses one that is too long now, not after an epoch.
        states, locations = self._examples(train)
        labels = decoding.labels(train, self.scheme)
        loss = partial(answering.loss, self.t5)
        initial, seed = self.initial_params(), self.experiment.random_seed
        return [
            Part(name, [examples], initial, loss, score, {}, seed)
            for name, examples, score in (
                ("state", states, partial(self._event_f1, dev)),
                ("location", locations, partial(self._location_accuracy, dev, labels)),
            )
        ]

    def calibrate(
        self, weights: Weights, train: Sequence[Grid], dev: Sequence[Grid]
    ) -> Calibration:
        counted = decoding.counted(train, self.scheme)
        procedures = [grid.procedure for grid in dev]
        subjects = self._subjects(procedures, counted["labels"])
        log_probs = self._log_probs(network(weights, "state"), subjects)
        places = self._places(
            network(weights, "location"), subjects, [[0, *s.steps] for s in subjects]
        )

        def f1(decoder: decoding.Decoder) -> float:
            grids = self._decode(decoder, procedures, subjects, log_probs, lambda _: places)
            return headline_f1(dev, grids)

        best, scores = decoding.search(
            decoding.Decoder.calibrated("crf", counted, self.prompts), f1
        )
        return counted | {
            "dev_f1": scores,
            "best": best.kind,
            "mention_weights": [best.implicit_weight, best.explicit_weight],
        }

    def predict(
        self, weights: Weights, calibration: Calibration, procedures: Sequence[Procedure]
    ) -> list[Grid]:
        decoder = decoding.Decoder.calibrated(self.experiment.decoding, calibration, self.prompts)
        subjects = self._subjects(procedures, calibration["labels"])
        log_probs = self._log_probs(network(weights, "state"), subjects)
        ask = partial(self._places, network(weights, "location"), subjects)
        return self._decode(decoder, procedures, subjects, log_probs, ask)

    def _decode(
        self,
        decoder: decoding.Decoder,
        procedures: Sequence[Procedure],
        subjects: Sequence[Subject],
        log_probs: Sequence[decoding.LogProbs],
        ask: Callable[[list[list[int]]], list[dict[int, Place]]],
    ) -> list[Grid]:
        all_states = [
            decoder.states(scores, questions.procedure, entity)
            for (questions, entity), scores in zip(subjects, log_probs, strict=True)
        ]
        all_places = ask([decoder.asked_steps(states) for states in all_states])

        def track(
            subject: Subject, scores: np.ndarray, states: list[str], places: dict[int, Place]
        ) -> Track:
            merged = decoder.track(subject.entity, states, places)
            if self.prompts.wording == "process":  # Its output gives no step a probability.
                return merged
            chosen = scores[range(len(scores)), [*map(self.scheme.states.index, merged.states)]]
            return replace(merged, confidences=tuple(np.exp(chosen).tolist()))

        tracks = map(track, subjects, log_probs, all_states, all_places)
        return [Grid(p, tuple(next(tracks) for _ in p.entities), self.scheme) for p in procedures]

    def _questions(self, procedure: Procedure, labels: Sequence[str] = ()) -> Questions:
        return Questions(procedure, self.vocabulary, self.experiment, self.scheme, labels)

    def _subjects(
        self, procedures: Sequence[Procedure], labels: Sequence[str] = ()
    ) -> list[Subject]:
        asked = (self._questions(procedure, labels) for procedure in procedures)
        return [Subject(each, entity) for each in asked for entity in each.procedure.entities]

    def _examples(self, grids: Sequence[Grid]) -> tuple[list[Example], list[Example]]:
        states: list[Example] = []
        locations: list[Example] = []
        taught = self.experiment.location_examples
        for grid in grids:
            tokenised = self._questions(grid.procedure).example
            states += map(tokenised, texts.state_texts(grid, self.prompts))
            locations += map(tokenised, texts.location_texts(grid, self.prompts, taught))
        return states, locations

    def _whole_answers(self, params: Params, subjects: Sequence[Subject]) -> list[list[list[int]]]:
        """Under `process`, what a model writes for each subject, split into its answers."""
        examples = [s.questions.state(s.entity, 0) for s in subjects]  # Both models read this.
        limits = self.experiment.target_length, self.vocabulary.size
        written = answering.free_answers(self.t5, self.mesh, params, examples, *limits)
        return [process.split(each, self.vocabulary.encode(SEPARATOR)[-1]) for each in written]

    def _whole_places(self, subject: Subject, answers: list[list[int]]) -> dict[int, Place]:
        def place(step: int, tokens: list[int]) -> Place | None:
            if not (text := self.vocabulary.decode(tokens).strip()):
                return None
            is_garbled = UNKNOWN_TOKEN in text
            found = subject.questions.choices.find(step, tokens)
            return found or Place(UNKNOWN if is_garbled else text)

        return process.places([place(*each) for each in enumerate(answers)], len(subject.steps))

    def _log_probs(self, params: Params, subjects: Sequence[Subject]) -> list[decoding.LogProbs]:
        if self.prompts.wording == "process":
            decode = self.vocabulary.decode
            return [
                process.state_log_probs([*map(decode, answers)], len(s.steps), self.prompts)
                for s, answers in zip(subjects, self._whole_answers(params, subjects), strict=True)
            ]
        examples = [s.questions.state(s.entity, step) for s in subjects for step in s.steps]
        candidates = [self.vocabulary.encode(target)[0] for target in self.prompts.state_targets]
        log_probs = answering.state_log_probs(self.t5, self.mesh, params, examples, candidates)
        return np.split(log_probs, np.cumsum([len(s.steps) for s in subjects], dtype=int))[:-1]

    def _places(
        self, params: Params, subjects: Sequence[Subject], steps: Sequence[Sequence[int]]
    ) -> list[dict[int, Place]]:
        if self.prompts.wording == "process":
            return [*map(self._whole_places, subjects, self._whole_answers(params, subjects))]
        asked = [(*s, step) for s, own in zip(subjects, steps, strict=True) for step in own]
        length = self.experiment.target_length
        places = iter(answering.places(self.t5, self.mesh, params, asked, length))
        return [{step: next(places) for step in own} for own in steps]

    def _event_f1(self, dev: Sequence[Grid], params: Params) -> float:
        """F1 over ProPara's events, or both of Recipes' states, weighted by their gold counts."""
        log_probs = self._log_probs(params, self._subjects([grid.procedure for grid in dev]))
        predicted = np.array(self.scheme.states)[np.concatenate(log_probs).argmax(-1)]
        gold = np.array([state for track in _tracks(dev) for state in track.states])
        scheme = self.scheme
        events = np.array(scheme.events if scheme == PROPARA else scheme.states)[:, None]
        is_gold, is_predicted = gold == events, predicted == events
        support = is_gold.sum(1)
        f1 = 2 * (is_gold & is_predicted).sum(1) / (support + is_predicted.sum(1)).clip(min=1)
        return float(f1 @ support / max(support.sum(), 1))

    def _location_accuracy(
        self, dev: Sequence[Grid], labels: Sequence[str], params: Params
    ) -> float:
        """Exact match after stemming."""
        tracks = _tracks(dev)
        subjects = self._subjects([grid.procedure for grid in dev], labels)
        taught = self.experiment.location_examples
        steps = [texts.taught_steps(track, self.prompts, taught) for track in tracks]
        all_places = self._places(params, subjects, steps)
        matches = [
            stemmed_words(place.text) == stemmed_words(track.locations[step])
            for track, places in zip(tracks, all_places, strict=True)
            for step, place in places.items()
        ]
        return sum(matches) / max(len(matches), 1)


def _tracks(grids: Sequence[Grid]) -> list[Track]:
    return [track for grid in grids for track in grid.tracks]
