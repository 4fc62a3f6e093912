"""SET's questions and their gold answers, as plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from set_jax.methods.words import split_words
from set_jax.procedure import ABSENT, PROPARA, UNKNOWN, Procedure, Scheme

OUTSIDE = "outside"
SPECIAL_ANSWERS = {ABSENT: "none", UNKNOWN: "unknown"}
SEPARATOR = "|"  # Between the steps' answers, under `process`.
_OPTION_ORDER = ("exist", "create", "destroy", "move", "prior", "post", OUTSIDE)


@dataclass(frozen=True)
class Prompts:
    """An input is a lead, mostly a question, and a context that all of a procedure's share.

    Under `process` there is one input for each entity, whatever the step.
    """

    wording: Literal["paper", "code", "quoted", "step", "process"] = "paper"
    num_states: Literal[5, 6] = 6
    scheme: Scheme = PROPARA

    def state_lead(self, procedure: Procedure, entity: str, step: int) -> str:
        return self._lead(self.state_question(entity, step), procedure, entity, step)

    def location_lead(self, procedure: Procedure, entity: str, step: int) -> str:
        question = self.location_question(entity, step, len(procedure.steps))
        return self._lead(question, procedure, entity, step)

    def state_context(self, procedure: Procedure) -> str:
        if self.wording in ("step", "process"):
            return self.location_context(procedure)
        states = sorted(self.scheme.states, key=_OPTION_ORDER.index)
        names = dict.fromkeys(map(self.state_target, states))
        options = " ".join(f"({'abcdef'[index]}) {name}" for index, name in enumerate(names))
        if self.wording == "code":
            return rf"\n {options} \n {self._steps(procedure)}"
        return f"{options} {self._steps(procedure)}"

    def state_question(self, entity: str, step: int) -> str:
        if self.wording == "code":
            return f"what is the state of {entity} in sent {step}?"
        return f"What is the state of {entity.lower()} in step {step}?"

    def quotation(self, procedure: Procedure, step: int) -> str:
        """What follows a question: small models are slow to learn to look a step up by number."""
        quotes = self.wording == "quoted" and step > 0
        return _plain(procedure.steps[step - 1]) if quotes else ""

    def state_target(self, state: str) -> str:
        return OUTSIDE if self.num_states == 5 and state in ("prior", "post") else state

    @property
    def state_targets(self) -> list[str]:
        """The answer that stands for each of the scheme's states."""
        return [self.state_target(state) for state in self.scheme.states]

    def location_context(self, procedure: Procedure) -> str:
        if self.wording == "step":
            return ""
        if self.wording == "process":
            return self._steps(procedure)
        if self.wording == "code":
            return rf'\n {self._steps(procedure)} "end" . other locations: none, unknown .'
        return f"{self._steps(procedure)} Other locations: none, unknown."

    def location_question(self, entity: str, step: int, steps: int) -> str:
        """Asks for the place after a step; step 0 is the start."""
        if self.wording == "code":
            # These templates ask where the entity is before a sentence.
            when = f"sent {step + 1}" if step < steps else 'the "end"'
            return f"where is {entity} located in {when}?"
        when = f"located in step {step}" if step else "initially located"
        return f"Where is {entity.lower()} {when}?"

    def location_target(self, location: str) -> str:
        return SPECIAL_ANSWERS.get(location, _spaced(location))

    def _lead(self, question: str, procedure: Procedure, entity: str, step: int) -> str:
        if self.wording == "step":
            return _plain(" ".join([*procedure.steps[:step], "entity:", entity]))
        if self.wording == "process":
            return f"entity: {entity.lower()}"
        return f"{question} {self.quotation(procedure, step)}".strip()

    def _steps(self, procedure: Procedure) -> str:
        if self.wording == "code":
            label, texts = "sent", [_spaced(step) for step in procedure.steps]
        else:
            label, texts = "step", [_plain(step) for step in procedure.steps]
        return " ".join(f"{label} {number}: {text}" for number, text in enumerate(texts, 1))


def joined(answers: Sequence[str]) -> str:
    """One target for all steps. A separator within an answer would shift the later ones."""
    return f" {SEPARATOR} ".join(answer.replace(SEPARATOR, " ") for answer in answers)


def _plain(text: str) -> str:
    return " ".join(text.lower().split())


def _spaced(text: str) -> str:
    return " ".join(word.text for word in split_words(text))
