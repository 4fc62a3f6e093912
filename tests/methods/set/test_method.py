"""SET as a whole: on a tiny random network, and on stand-ins that know the gold answers."""

import json
from itertools import product

import jax
import numpy as np
import pytest
from grid_strategies import grid_of

from set_jax import experiment
from set_jax.errors import InputError
from set_jax.mesh import make_mesh
from set_jax.methods.set import answering
from set_jax.methods.set.examples import Questions
from set_jax.methods.set.method import Set
from set_jax.methods.words import Place, split_words
from set_jax.packing import pack
from set_jax.procedure import PROPARA
from set_jax.t5.config import Architecture

GRIDS = [
    grid_of(
        ["Pour Cream into a jalapeño jar.", "Shake it, hard.", "Plate the butter."],
        {"cream": ["?", "jar", "-", "-"], "butter; fat": ["-", "-", "jar", "plate"]},
    ),
    grid_of(["Photosynthesis uses CO₂.", "Wait."], {"CO₂": ["air", "air", "air"]}, id="2"),
]
PROCEDURES = [grid.procedure for grid in GRIDS]
TRACKS = {(grid.procedure.id, track.name): track for grid in GRIDS for track in grid.tracks}
NO_WEIGHTS = {"state": None, "location": None}
LIMIT = 3


def method_of(vocabulary, **macros):
    architecture = Architecture(16, 3, 4, 24, 1, 1, tied_head=False)
    fixed = {"DTYPE": "float32", "DROPOUT_RATE": 0.0, "RANDOM_ARCHITECTURE": vars(architecture)}
    settings = experiment.load([], fixed | macros)
    return Set(settings, architecture, vocabulary, make_mesh(devices=jax.devices()[:1]))


@pytest.fixture(scope="module")
def method(vocabulary):
    return method_of(vocabulary, TARGET_LENGTH=LIMIT)


def random_params(method, seed):
    random = np.random.default_rng(seed)
    shapes = jax.eval_shape(method.t5.random_params, jax.random.key(0))
    return jax.tree.map(lambda like: random.standard_normal(like.shape, np.float32) / 2, shapes)


@pytest.fixture(scope="module")
def params(method):
    return random_params(method, 0)


@pytest.fixture(scope="module")
def log_probs_after(method):
    """The next token's log-probabilities, from the plain network: no packing and no cache."""
    forward = jax.jit(method.t5.apply)

    def run(params, example, answer):
        source = np.zeros((1, 96), int)
        source[0, : example.length()] = example.features["source"]["tokens"]
        targets = np.array([[*answer, 1, 1, 1][:LIMIT]])
        logits = forward({"params": params}, source, np.sign(source), targets, np.sign(targets))
        logits = np.asarray(logits, float)[0, len(answer)]
        return logits - np.log(np.exp(logits).sum())

    return run


def test_the_loss_sums_over_the_target_tokens_of_packed_examples(method, params, log_probs_after):
    state, location = method.parts(GRIDS, GRIDS)
    examples = [state.versions[0][0], *location.versions[0][:2]]
    batch = pack([examples[:2], examples[2:], []], {"source": 160, "target": 6})
    total, count = jax.jit(state.loss)(params, batch, jax.random.key(0))
    expected = [
        -log_probs_after(params, example, target[:index])[token]
        for example in examples
        for target in [example.features["target"]["tokens"].tolist()]
        for index, token in enumerate(target)
    ]
    assert (float(total), int(count)) == (pytest.approx(sum(expected), rel=1e-5), len(expected))


def test_state_probabilities_are_shared_out_among_distinct_answers(method, params, log_probs_after):
    examples = method.parts(GRIDS, GRIDS)[0].versions[0]
    candidates = [1067, 1067, 3223, 888, 482, 10123]
    actual = answering.state_log_probs(method.t5, method.mesh, params, examples, candidates)
    whole = np.exp([log_probs_after(params, example, [])[candidates] for example in examples])
    np.testing.assert_allclose(actual, np.log(whole / whole[:, 1:].sum(1)[:, None]), atol=1e-5)


def allowed_answers(procedure, vocabulary):
    """Each run of whole words of one step that fits the limit, by its tokens."""
    spellings = {"none": "-", "unknown": "?"}
    for step in procedure.steps:
        words = split_words(step)
        for first, last in product(range(len(words)), repeat=2):
            if first <= last and not (words[first].is_punctuation or words[last].is_punctuation):
                text = " ".join(word.text for word in words[first : last + 1])
                spellings[text] = step[words[first].span.start : words[last].span.end]
    encoded = {tuple(vocabulary.encode(text)): spelling for text, spelling in spellings.items()}
    return {tokens: spelling for tokens, spelling in encoded.items() if len(tokens) <= LIMIT}


def test_places_are_those_of_a_greedy_search_over_the_procedures_words(method, log_probs_after):
    asked = [
        (Questions(procedure, method.vocabulary, method.experiment), entity, step)
        for procedure in PROCEDURES
        for entity, step in product(procedure.entities, (0, 2))
    ]
    lengths = set()
    for seed in range(6):
        params = random_params(method, seed)
        places = answering.places(method.t5, method.mesh, params, asked, LIMIT)
        for (questions, entity, step), (text, span) in zip(asked, places, strict=True):
            allowed, answer = allowed_answers(questions.procedure, method.vocabulary), ()
            while len(answer) < LIMIT:
                options = {(*a, 1)[len(answer)] for a in allowed if a[: len(answer)] == answer}
                scores = log_probs_after(params, questions.location(entity, step), answer)
                if (token := max(options, key=scores.__getitem__)) == 1:
                    break
                answer += (token,)
            lengths.add(len(answer))
            assert text == allowed[answer]
            if text not in ("-", "?"):
                assert questions.procedure.steps[span.step - 1][span.start : span.end] == text
    assert lengths == {1, 2, LIMIT}


@pytest.fixture
def questions_asked(monkeypatch):
    """Replaces both models with ones that give the gold answer, the state with probability 0.9."""
    log = []

    def state_log_probs(t5, mesh, params, examples, candidates):
        tokens = dict(zip(PROPARA.states, candidates, strict=True))
        names = [example.id.split("/") for example in examples]
        gold = [tokens[TRACKS[id, entity].states[int(step) - 1]] for id, entity, step in names]
        return np.log(np.where(np.array(gold)[:, None] == candidates, 0.9, 0.02))

    def places(t5, mesh, params, asked, length):
        log.extend((entity, step) for _, entity, step in asked)
        return [Place(TRACKS[q.procedure.id, entity].locations[step]) for q, entity, step in asked]

    monkeypatch.setattr(answering, "state_log_probs", state_log_probs)
    monkeypatch.setattr(answering, "places", places)
    return log


@pytest.mark.parametrize("count", [5, 6])
@pytest.mark.parametrize("decoding", ["best", "rules", "crf", "mention"])
def test_gold_answers_give_gold_grids_from_few_questions(
    vocabulary, questions_asked, decoding, count
):
    method = method_of(vocabulary, DECODING=decoding, NUM_STATES=count)
    calibration = json.loads(json.dumps(method.calibrate(NO_WEIGHTS, GRIDS, GRIDS)))
    assert calibration["dev_f1"] == {"rules": 1, "crf": 1, "mention": 1}
    questions_asked.clear()
    grids = method.predict(NO_WEIGHTS, calibration, PROCEDURES)
    assert [list(grid.rows()) for grid in grids] == [list(grid.rows()) for grid in GRIDS]
    assert grids[0]["cream"].confidences == pytest.approx([0.9] * 3)
    assert questions_asked == [
        ("cream", 0),
        ("cream", 1),
        ("butter; fat", 2),
        ("butter; fat", 3),
        ("CO₂", 0),
    ]


@pytest.mark.usefixtures("questions_asked")
def test_dev_scores_are_weighted_event_f1_and_stemmed_accuracy(method):
    state, location = method.parts(GRIDS, GRIDS)
    assert (state.dev_score(None), location.dev_score(None)) == (1, 1)
    # The models answer: move destroy post; prior create move.
    tracks = {"cream": ["?", "Jars", "mug", "-"], "butter; fat": ["-", "-", "jar", "plate"]}
    state, location = method.parts(GRIDS, [grid_of(PROCEDURES[0].steps, tracks)])
    create, move, destroy = 1, 2 * 2 / (3 + 2), 0
    assert state.dev_score(None) == pytest.approx((create + 3 * move + destroy) / 5)
    assert location.dev_score(None) == 7 / 8


@pytest.mark.parametrize(("kept", "steps"), [("all", "01230123012"), ("asked", "01230")])
def test_which_steps_are_taught(vocabulary, kept, steps):
    state, location = method_of(vocabulary, LOCATION_EXAMPLES=kept).parts(GRIDS, GRIDS)
    assert "".join(example.id[-1] for example in state.versions[0]) == "12312312"
    assert "".join(example.id[-1] for example in location.versions[0]) == steps


def test_a_dev_procedure_that_is_too_long_is_refused_before_training(method):
    long = grid_of(["water " * 600], {"it": ["?", "?"]}, id="long")
    with pytest.raises(InputError, match="procedure 'long' is too long"):
        method.parts(GRIDS, [long])
