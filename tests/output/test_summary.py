from grid_strategies import grid_of
from output_samples import SOUP

from set_jax.data import datasets
from set_jax.output.summary import Conversion, Move, Summary, summarise
from set_jax.scoring import summary as official
from set_jax.scoring.common import by_paragraph


def test_words_that_the_scorer_reserves_keep_their_spelling():
    entities = {
        "salt AND pepper; seasoning": ["null", "unk", "-"],
        "Žatec OR Saaz": ["?", "?", "-"],
        "0": ["-", "-", "A AND B"],
    }
    seasoning, hops, _ = entities
    assert summarise(grid_of(["a", "b"], entities)) == Summary(
        inputs=[seasoning, hops],
        outputs=["0"],
        conversions=[Conversion(2, [seasoning, hops], ["0"], ["unk", "?", "A AND B"])],
        moves=[Move(1, seasoning, "null", "unk")],
    )


def test_a_conversion_may_take_two_steps():
    grid = grid_of("abc", {"log": ["stove", "-", "-", "-"], "ash": ["-", "-", "pan", "pan"]})
    assert summarise(grid).conversions == [Conversion(1, ["log"], ["ash"], ["stove", "pan"])]


def test_ingredients_that_take_part_are_inputs_and_never_outputs():
    assert summarise(SOUP) == Summary(["leeks"], [], [], [Move(2, "leeks", "?", "pot")])


def test_it_has_as_many_answers_as_the_scorer_on_propara(propara_data):
    for grid in datasets.load("propara", "dev"):
        (paragraph,) = by_paragraph(grid.rows()).values()
        assert list(map(len, summarise(grid))) == list(map(len, official.summarise(paragraph)))
