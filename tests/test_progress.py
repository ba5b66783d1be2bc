"""The progress bar."""

import io
import sys
from types import SimpleNamespace

import pytest

import irls
from irls import progress


@pytest.mark.parametrize(
    ("wanted", "delay", "terminal", "shown"),
    [
        (True, 9, False, True),
        (False, 0, True, False),
        (None, 0, True, True),
        (None, 0, False, False),
        (None, 9, True, False),
    ],
)
def test_the_progress_bar(data, capsys, monkeypatch, wanted, delay, terminal, shown):
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    irls.logit("y ~ x", data, progress=wanted)
    assert ("passes" in capsys.readouterr().err) == shown


@pytest.mark.parametrize("wanted", [None, True])
def test_the_progress_bar_with_an_unusual_stderr(data, monkeypatch, wanted):
    written, closed = [], io.StringIO()
    closed.close()
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    for stream in (None, closed, SimpleNamespace(write=written.append)):
        monkeypatch.setattr(sys, "stderr", stream)
        assert irls.logit("y ~ x", data, progress=wanted).nobs == 300
    assert ("passes" in "".join(written)) == bool(wanted)
