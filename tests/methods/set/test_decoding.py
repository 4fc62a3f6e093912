from dataclasses import replace

import numpy as np
import pytest

from set_jax.methods.chain import Chain
from set_jax.methods.set.decoding import Decoder, search
from set_jax.methods.set.prompts import Prompts
from set_jax.procedure import PROPARA, Procedure

PROCEDURE = Procedure("p", ("The Ice forms.", "Wait.", "Wait more."))


def decoder_of(kind, *sequences, count=6):
    numbered = [[PROPARA.states.index(state) for state in text.split()] for text in sequences]
    return Decoder(kind, Chain.from_sequences(numbered, 6), Prompts(num_states=count).state_targets)


def decode(decoder, *steps):
    """Each step lists the probabilities of some answers; the others are nearly impossible."""
    log_probs = np.log([[step.get(target, 1e-9) for target in decoder.targets] for step in steps])
    return " ".join(decoder.states(log_probs, PROCEDURE, "snow; ice"))


def test_the_rules_repair_the_likeliest_states():
    steps = {"create": 0.9}, {"create": 0.6, "exist": 0.4}, {"move": 0.5}
    assert decode(decoder_of("rules"), *steps) == "prior create move"


def test_the_crf_keeps_to_seen_transitions():
    decoder = decoder_of("crf", "create exist move", "prior create move")
    steps = {"create": 0.9, "prior": 0.1}, {"create": 0.6, "exist": 0.4}, {"move": 0.5}
    assert decode(decoder, *steps) == "create exist move"


def test_the_crf_ends_at_the_first_destruction():
    decoder = decoder_of("crf", "destroy create move")
    assert decode(decoder, {"destroy": 1}, {"create": 1}, {"move": 1}) == "destroy post post"


@pytest.mark.parametrize("kind", ["rules", "crf", "mention"])
def test_outside_is_unfolded(kind):
    decoder = decoder_of(kind, "prior create exist", "exist destroy post", count=5)
    assert decode(decoder, {"outside": 1}, {"create": 1}, {"exist": 1}) == "prior create exist"
    assert decode(decoder, {"exist": 1}, {"destroy": 1}, {"outside": 1}) == "exist destroy post"


@pytest.mark.parametrize(
    ("kind", "implicit", "explicit", "expected"),
    [
        ("mention", 0.1, 1.0, "create exist exist"),
        ("mention", 1.0, 0.1, "prior create exist"),
        ("crf", 0.1, 1.0, "prior create exist"),
    ],
)
def test_mention_weights_say_which_steps_to_believe(kind, implicit, explicit, expected):
    decoder = decoder_of(kind, "create exist exist", "prior create exist")
    decoder = replace(decoder, implicit_weight=implicit, explicit_weight=explicit)
    steps = {"create": 0.9, "prior": 0.1}, {"create": 0.99, "exist": 0.01}, {"exist": 1}
    assert decode(decoder, *steps) == expected


@pytest.mark.parametrize(
    ("best", "first"),
    [
        ({(0.7, 0.6), (0.7, 0.9), (0.8, 0.1)}, (0.7, 0.6)),
        ({(1.0, 1.0)}, (1.0, 1.0)),
        ({(0.0, 0.0), (0.3, 0.0)}, (0.0, 0.0)),
    ],
)
def test_the_search_keeps_the_first_best_weights_with_implicit_outermost(best, first):
    def f1(decoder):
        weights = decoder.implicit_weight, decoder.explicit_weight
        return {"rules": 0.2, "crf": 0.3, "mention": 0.9 if weights in best else 0.1}[decoder.kind]

    found, scores = search(decoder_of("crf"), f1)
    assert (found.kind, found.implicit_weight, found.explicit_weight) == ("mention", *first)
    assert scores == {"rules": 0.2, "crf": 0.3, "mention": 0.9}


def test_the_simplest_decoding_wins_a_tie():
    assert search(decoder_of("crf"), lambda _: 0.5)[0].kind == "rules"
