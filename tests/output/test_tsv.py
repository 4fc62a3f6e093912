import io

from grid_strategies import grid_of, grids
from hypothesis import given
from hypothesis import strategies as st

from set_jax.output import tsv


def lines_of(grid):
    file = io.StringIO()
    tsv.write([grid], file)
    return file.getvalue().splitlines()


def test_locations_become_actions_and_aliases_stay():
    grid = grid_of(["a", "b", "c"], {"plant; animal": ["-", "soil", "root", "-"]})
    assert lines_of(grid) == [
        "1\t1\tplant; animal\tCREATE\t-\tsoil",
        "1\t2\tplant; animal\tMOVE\tsoil\troot",
        "1\t3\tplant; animal\tDESTROY\troot\t-",
    ]


def test_separators_become_spaces_and_quotes_stay():
    grid = grid_of(["a"], {"tea\nbag": ['9" tin', "the\tmug"]})
    assert lines_of(grid) == ['1\t1\ttea bag\tMOVE\t9" tin\tthe mug']


@given(grids(ids=st.integers(0, 999).map(str)))
def test_every_row_is_one_that_the_official_evaluator_accepts(grid):
    lines = lines_of(grid)
    assert len(lines) == len(grid.procedure.steps) * len(grid.tracks)
    for line in lines:
        paragraph, step, _, action, before, after = line.split("\t")
        assert paragraph == grid.procedure.id
        assert int(step) >= 1
        assert {
            "NONE": before == after,
            "CREATE": before == "-" and after not in ("", "-"),
            "DESTROY": before not in ("", "-") and after == "-",
            "MOVE": not {before, after} & {"", "-"},
        }[action]
