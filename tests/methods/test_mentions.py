import numpy as np

from set_jax.methods.mentions import find_mentions, may_name
from set_jax.methods.words import procedure_words

STEPS = ["Dry the tea.", "Wait.", "Open a bag of Tea Bags.", "Drop the sachet, then the bag."]


def test_the_fullest_mention_of_each_step_is_found_whatever_its_inflection():
    words = procedure_words(STEPS)
    bag, aliased, absent = find_mentions(words, 4, ["tea bag", "tea bag; sachet", "milk"])
    assert bag.fullness.tolist() == [0, 0, 0, 2, 1]
    assert [words[index].text for index in bag.words[3:]] == ["bags", "bag"]
    assert (aliased.fullness[4], words[aliased.words[4]].text) == (2, "sachet")
    assert bag.next_steps().tolist() == [3, 3, 3, 4, 0]
    assert not absent.fullness.any()
    assert not absent.next_steps().any()


def test_a_word_within_a_longer_name_mentions_no_other_entity():
    tea, bag = find_mentions(procedure_words(STEPS), 4, ["tea", "tea bag"])
    assert (tea.fullness.tolist(), bag.fullness.tolist()) == ([0, 2, 0, 0, 0], [0, 0, 0, 2, 1])
    tea, _ = find_mentions(procedure_words(["Pour the tea", "Bags dry"]), 2, ["tea", "tea bag"])
    assert tea.fullness.tolist() == [0, 2, 0]


def test_cues_tell_of_this_step_and_its_neighbours():
    (tea,) = find_mentions(procedure_words(STEPS), 4, ["tea"])
    assert tea.cues().T.tolist() == [
        [0, 0, 0, 0, 0],  # Only its last word.
        [0, 1, 0, 1, 0],  # Its whole name.
        [0, 0, 1, 1, 1],  # Earlier.
        [1, 1, 1, 0, 0],  # Later.
        [0, 0, 1, 0, 1],  # In the step before.
        [1, 0, 1, 0, 0],  # In the step after.
        [1, 0, 0, 0, 0],
        [0, 0, 0, 0, 1],
    ]


def test_a_step_may_name_an_entity_in_a_spelling_that_stemming_misses():
    steps = [
        "Cut the Leaves.",
        "Wash a knife.",
        "Add cre\u0300me.",
        "把水倒进锅里",
        "Feed the mice.",
    ]
    entities = ["leaf", "knives", "crème", "水", "field mouse"]
    assert (may_name(steps, entities) == np.eye(5)).all()
