import pytest

from set_jax.errors import InputError
from set_jax.procedure import PROPARA, Grid, Procedure, Row, Track, aliases, mentions

TWO_STEPS = Procedure("p", ("Fill the pot.", "Empty it."), ("water",))


@pytest.mark.parametrize(
    ("steps", "entities", "cause"),
    [
        ((), (), "has no steps"),
        (("a", " \t"), (), "has no text in step 2"),
        (("a",), ("x", " ; "), "has an entity with no name"),
        (("a",) * 2001, (), "has 2,001 steps; the limit is 2,000"),
        (("a",), ("x",) * 501, "has 501 entities; the limit is 500"),
        (("é" * 500_000,), ("x",), "has 1,000,001 bytes of text; the limit is 1,000,000"),
    ],
)
def test_a_bad_procedure_is_refused_with_its_id_and_source(steps, entities, cause):
    with pytest.raises(InputError) as caught:
        Procedure("p", steps, entities, source="in.txt")
    assert str(caught.value) == f"in.txt: procedure 'p' {cause}"


def test_text_that_is_not_unicode_is_refused():
    """This is how Python passes on a command-line argument that is not UTF-8."""
    with pytest.raises(InputError, match="procedure 'p'"):
        Procedure("p", ("a",), (b"caf\xe9".decode(errors="surrogateescape"),))


def test_a_procedure_may_reach_every_limit():
    procedure = Procedure("p", ("a" * 499,) * 2000, ("name",) * 500)
    assert len("".join(procedure.steps + procedure.entities)) == 1_000_000


def test_the_source_does_not_affect_equality():
    assert Procedure("p", ("a",), source="here") == Procedure("p", ("a",), source="there")


def test_aliases_are_trimmed():
    assert aliases(" plant;; dead animal ;") == ["plant", "dead animal"]


@pytest.mark.parametrize(
    ("entity", "expected"), [("PLANT", True), ("seed; die", True), ("seed;", False)]
)
def test_a_step_mentions_any_alias_that_is_a_substring(entity, expected):
    assert mentions("Plants die.", entity) is expected


@pytest.mark.parametrize(
    ("locations", "states"),
    [
        ("- - soil soil root - -", "prior create exist move destroy post"),
        ("? - - ? ? pot", "destroy post create exist move"),
        ("- - -", "prior prior"),
    ],
)
def test_states_follow_from_locations(locations, states):
    assert PROPARA.states_of(locations.split()) == tuple(states.split())


@pytest.mark.parametrize(
    ("states", "locations", "cause"),
    [
        (("exist", "exist"), ("a", "a"), "has 2 locations, but needs 3"),
        (("exist",), ("a", "a", "a"), "has 1 states for 2 steps"),
        (("exist", "move"), ("a", "a", " "), "has an empty location"),
        (("exist", "exist"), ("a", "a", "b"), "has state 'exist' in step 2, but 'a' to 'b'"),
        (("move", "exist"), ("-", "a", "a"), "has state 'move' in step 1"),
        (("destroy", "prior"), ("a", "-", "-"), "has state 'prior' in step 2"),
        (("prior", "move"), ("-", "-", "-"), "has state 'move' in step 2"),
    ],
)
def test_a_track_that_breaks_the_scheme_is_refused(states, locations, cause):
    with pytest.raises(InputError, match=f"'water' {cause}"):
        Grid(TWO_STEPS, (Track("water", states, locations),))


@pytest.mark.parametrize("names", ["", "a", "ba", "abb"])
def test_a_grid_needs_a_track_for_each_entity_in_order(names):
    tracks = tuple(Track(name, ("prior",), ("-", "-")) for name in names)
    with pytest.raises(InputError, match="one track for each entity"):
        Grid(Procedure("p", ("Wait.",), ("a", "b")), tracks)


def test_a_track_is_found_by_an_alias_that_is_its_own():
    names = "brown sugar; sugar", "icing sugar; sugar", "unsalted butter; butter"
    tracks = tuple(Track(name, ("exist",), ("?", "?")) for name in names)
    grid = Grid(Procedure("1", ("Wait.",), names), tracks)
    assert (grid["butter"], grid["icing sugar"], grid[names[0]]) == tracks[::-1]
    for name in ("sugar", "salt"):
        with pytest.raises(KeyError, match="is not one entity among"):
            grid[name]


def test_a_move_may_end_where_it_began():
    track = Track("water", ("move", "exist"), ("?", "?", "?"))
    grid = Grid(TWO_STEPS, (track,))
    assert grid["water"] is track
    assert list(grid.rows()) == [
        Row("p", 1, "water", "MOVE", "?", "?"),
        Row("p", 2, "water", "NONE", "?", "?"),
    ]
