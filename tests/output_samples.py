"""Grids for the tests of the output formats, and what each format makes of them."""

import tempfile
from pathlib import Path

from set_jax.output import writers
from set_jax.procedure import RECIPES, Grid, Procedure, Span, Track

_CARTON, _TRAY, _GLASS = Span(1, 21, 27), Span(1, 7, 11), Span(3, 13, 18)
ICE = Grid(
    Procedure(
        "7",
        ("Fill a tray from the carton.", "The juice freezes.", "Drop it in a glass."),
        ("juice", "ice"),
    ),
    (
        Track(
            "juice",
            ("move", "destroy", "post"),
            ("carton", "tray", "-", "-"),
            (0.9, 0.4, 0.5),
            (_CARTON, _TRAY, None, None),
        ),
        Track(
            "ice",
            ("prior", "create", "move"),
            ("-", "-", "tray", "glass"),
            (0.99, 0.8, 0.25),
            (None, None, _TRAY, _GLASS),
        ),
    ),
)
SOUP = Grid(
    Procedure("soup", ("Chop leeks.", "Fry them.", "Warm bowls.", "Stir."), ("leeks", "salt")),
    (
        Track("leeks", ("exist", "exist", "outside", "exist"), ("-", "?", "pot", "pot", "pot")),
        Track("salt", ("outside",) * 4, ("-",) * 5),
    ),
    RECIPES,
)
# Text that some format could mangle, or take for its own syntax.
AWKWARD = ["Žatec", "½ cup", "a\tb", "{0} {{ x }}", "<img src=x>", '"><b>&amp;', "=1+1"]


def written(format, *grids):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "out")
        writers.write(grids, format, path)
        return path.read_bytes().decode()
