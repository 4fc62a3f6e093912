import io
from types import SimpleNamespace

from rich.console import Console

from set_jax import progress


def screen(monkeypatch, *, is_terminal):
    """What is printed, and a clock that the test sets."""
    file, clock = io.StringIO(), SimpleNamespace(now=0.0)
    clock.monotonic = lambda: clock.now
    console = Console(
        file=file,
        force_terminal=is_terminal,
        width=120,
        get_time=clock.monotonic,
        _environ={"TERM": "xterm"},
    )
    monkeypatch.setattr(progress, "console", console)
    monkeypatch.setattr(progress, "time", clock)
    return file, clock


def test_a_log_file_gets_a_line_now_and_then_with_the_time_left(monkeypatch):
    file, clock = screen(monkeypatch, is_terminal=False)
    with progress.ProgressBar("state", 100, done=50) as bar:
        for done in range(51, 59):
            clock.now += 10
            bar.update(done, "loss 1.5")
    assert file.getvalue().splitlines() == [
        "state: 54/100, 0:07:40 left. loss 1.5",
        "state: 58/100, 0:07:00 left. loss 1.5",
    ]


def test_a_terminal_gets_a_bar_and_the_items_pass_through(monkeypatch):
    file, _ = screen(monkeypatch, is_terminal=True)
    assert list(progress.with_progress("abc", "predicting", 3)) == ["a", "b", "c"]
    assert "predicting" in file.getvalue()
    assert "3/3" in file.getvalue()
