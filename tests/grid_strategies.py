"""Grids for the tests of readers and writers."""

from hypothesis import strategies as st

from set_jax.procedure import PROPARA, Grid, Procedure, Track, aliases

_characters = st.characters(codec="utf-8") | st.sampled_from('\t\n\r\x1b\x85\u2028"\\[]-;')
texts = st.text(_characters, min_size=1, max_size=12).map(str.strip).filter(aliases)


def grid_of(steps, locations_by_entity, id="1"):
    tracks = tuple(
        Track(name, PROPARA.states_of(locations), tuple(locations))
        for name, locations in locations_by_entity.items()
    )
    return Grid(Procedure(id, tuple(steps), tuple(locations_by_entity)), tracks)


@st.composite
def grids(draw, ids=texts):
    steps = draw(st.lists(texts, min_size=1, max_size=4))
    count = len(steps) + 1
    locations = st.lists(st.sampled_from(["-", "?", "pot"]) | texts, min_size=count, max_size=count)
    return grid_of(
        steps, draw(st.dictionaries(texts, locations, min_size=1, max_size=3)), draw(ids)
    )
