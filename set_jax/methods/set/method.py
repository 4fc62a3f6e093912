"""SET: one T5 answers what happens to an entity in a step, and another where it then is."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from set_jax.methods.base import Calibration, Method, Part, Weights
from set_jax.methods.chain import Chain
from set_jax.methods.set import answering, decoding, merging
from set_jax.methods.set.examples import Questions
from set_jax.methods.set.prompts import Prompts
from set_jax.methods.words import Place
from set_jax.packing import Example
from set_jax.procedure import PROPARA, Grid, Procedure, Track
from set_jax.scoring.document import document_f1
from set_jax.scoring.stemming import stemmed_words
from set_jax.t5.network import Params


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
        return Prompts(self.experiment.prompts, self.experiment.num_states)

    def parts(self, train: Sequence[Grid], dev: Sequence[Grid]) -> list[Part]:
        self._examples(dev)  # Refuses one that is too long now, not after an epoch.
        states, locations = self._examples(train)
        loss = partial(answering.loss, self.t5)
        initial, seed = self.initial_params(), self.experiment.random_seed
        return [
            Part(name, [examples], initial, loss, partial(score, dev), {}, seed)
            for name, examples, score in (
                ("state", states, self._event_f1),
                ("location", locations, self._location_accuracy),
            )
        ]

    def calibrate(
        self, weights: Weights, train: Sequence[Grid], dev: Sequence[Grid]
    ) -> Calibration:
        sequences = ([PROPARA.states.index(s) for s in track.states] for track in _tracks(train))
        chain = Chain.from_sequences(sequences, len(PROPARA.states))
        procedures = [grid.procedure for grid in dev]
        subjects = self._subjects(procedures)
        log_probs = self._log_probs(weights["state"], subjects)
        places = self._places(weights["location"], subjects, [[0, *s.steps] for s in subjects])
        gold = [row for grid in dev for row in grid.rows()]

        def f1(decoder: decoding.Decoder) -> float:
            grids = self._decode(decoder, procedures, subjects, log_probs, lambda _: places)
            return document_f1(gold, [row for grid in grids for row in grid.rows()])

        best, scores = decoding.search(
            decoding.Decoder("crf", chain, self.prompts.state_targets), f1
        )
        return {
            "dev_f1": scores,
            "best": best.kind,
            "mention_weights": [best.implicit_weight, best.explicit_weight],
            "chain": [scores.tolist() for scores in chain],
        }

    def predict(
        self, weights: Weights, calibration: Calibration, procedures: Sequence[Procedure]
    ) -> list[Grid]:
        decoder = decoding.Decoder(
            self.decoding(calibration),
            Chain(*map(np.array, calibration["chain"])),
            self.prompts.state_targets,
            *calibration["mention_weights"],
        )
        subjects = self._subjects(procedures)
        log_probs = self._log_probs(weights["state"], subjects)
        ask = partial(self._places, weights["location"], subjects)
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
        all_places = ask([merging.asked_steps(states) for states in all_states])

        def track(
            subject: Subject, scores: np.ndarray, states: list[str], places: dict[int, Place]
        ) -> Track:
            merged = merging.merge(
                subject.entity, states, places, keep_idle_moves=decoder.kind == "rules"
            )
            chosen = scores[range(len(scores)), [PROPARA.states.index(s) for s in merged.states]]
            return replace(merged, confidences=tuple(np.exp(chosen).tolist()))

        tracks = map(track, subjects, log_probs, all_states, all_places)
        return [Grid(p, tuple(next(tracks) for _ in p.entities)) for p in procedures]

    def _subjects(self, procedures: Sequence[Procedure]) -> list[Subject]:
        asked = (Questions(procedure, self.vocabulary, self.experiment) for procedure in procedures)
        return [Subject(each, entity) for each in asked for entity in each.procedure.entities]

    def _examples(self, grids: Sequence[Grid]) -> tuple[list[Example], list[Example]]:
        states, locations = [], []
        subjects = self._subjects([grid.procedure for grid in grids])
        for (questions, entity), track in zip(subjects, _tracks(grids), strict=True):
            states += [questions.state(entity, *gold) for gold in enumerate(track.states, 1)]
            locations += [
                questions.location(entity, step, track.locations[step])
                for step in self._taught_steps(track)
            ]
        return states, locations

    def _taught_steps(self, track: Track) -> list[int]:
        if self.experiment.location_examples == "asked":
            return merging.asked_steps(track.states)
        return list(range(len(track.locations)))

    def _log_probs(self, params: Params, subjects: Sequence[Subject]) -> list[decoding.LogProbs]:
        examples = [s.questions.state(s.entity, step) for s in subjects for step in s.steps]
        candidates = [self.vocabulary.encode(target)[0] for target in self.prompts.state_targets]
        log_probs = answering.state_log_probs(self.t5, self.mesh, params, examples, candidates)
        return np.split(log_probs, np.cumsum([len(s.steps) for s in subjects], dtype=int))[:-1]

    def _places(
        self, params: Params, subjects: Sequence[Subject], steps: Sequence[Sequence[int]]
    ) -> list[dict[int, Place]]:
        asked = [(*s, step) for s, own in zip(subjects, steps, strict=True) for step in own]
        length = self.experiment.target_length
        places = iter(answering.places(self.t5, self.mesh, params, asked, length))
        return [{step: next(places) for step in own} for own in steps]

    def _event_f1(self, dev: Sequence[Grid], params: Params) -> float:
        """F1 over create, move and destroy, weighted by their gold counts."""
        log_probs = self._log_probs(params, self._subjects([grid.procedure for grid in dev]))
        predicted = np.array(PROPARA.states)[np.concatenate(log_probs).argmax(-1)]
        gold = np.array([state for track in _tracks(dev) for state in track.states])
        events = np.array(["create", "move", "destroy"])[:, None]
        is_gold, is_predicted = gold == events, predicted == events
        support = is_gold.sum(1)
        f1 = 2 * (is_gold & is_predicted).sum(1) / (support + is_predicted.sum(1)).clip(min=1)
        return float(f1 @ support / max(support.sum(), 1))

    def _location_accuracy(self, dev: Sequence[Grid], params: Params) -> float:
        """Exact match after stemming."""
        tracks = _tracks(dev)
        subjects = self._subjects([grid.procedure for grid in dev])
        all_places = self._places(params, subjects, [self._taught_steps(t) for t in tracks])
        matches = [
            stemmed_words(place.text) == stemmed_words(track.locations[step])
            for track, places in zip(tracks, all_places, strict=True)
            for step, place in places.items()
        ]
        return sum(matches) / max(len(matches), 1)


def _tracks(grids: Sequence[Grid]) -> list[Track]:
    return [track for grid in grids for track in grid.tracks]
