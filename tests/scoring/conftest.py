import pytest

from set_jax.procedure import PROPARA, Grid, Procedure, Track


@pytest.fixture(scope="session")
def rows_of():
    """Makes one paragraph's rows from each entity's locations, written as `"- soil root"`."""

    def rows(tracks, paragraph="1"):
        places = {name: tuple(text.split()) for name, text in tracks.items()}
        steps = ("A step.",) * (len(next(iter(places.values()))) - 1)
        built = tuple(Track(name, PROPARA.states_of(each), each) for name, each in places.items())
        return list(Grid(Procedure(paragraph, steps, tuple(tracks)), built).rows())

    return rows


@pytest.fixture
def annotated_gold(rows_of, tmp_path, monkeypatch):
    """Gold rows of one paragraph, with two blocks of sentence-level labels in the data folder."""
    monkeypatch.setenv("SET_JAX_DATA_DIR", str(tmp_path))
    folder = tmp_path / "propara" / "sentence_level"
    folder.mkdir(parents=True)
    lines = [
        "PID|SID|Step|Participant|Type|From|To",
        "1|1|text|Seeds|move|?|wet soil; ground",
        "1|3|text|seeds|destroy|wet soil|-",
        "1|3|text|plant|create|-|wet soil",
        "||||||",
        "1|2|text|plant|create|-|?",
        "1|2|text|unlisted|create|-|?",
        "||||||",
        "2|1|text|plant|create|-|a paragraph of another split",
        "||||||",
    ]
    (folder / "all-moves.full-grid.tsv").write_text("\n".join(lines).replace("|", "\t") + "\n")
    (folder / "gold_labels.test.tsv").write_text("1\t1\tseed\tbefore\n1\t1\tplant\tbefore\n")
    (folder / "para_id.test.txt").write_text("1\n")
    return rows_of({"seeds": "? soil soil -", "plant": "- - - soil"})
