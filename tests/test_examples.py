"""The admissions example, on its own students and on the exercise's files."""

import runpy
import sys

import numpy as np

from tests.conftest import ROOT


def run_example(monkeypatch, capsys, folder, *paths):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["admissions.py", *map(str, paths)])
    runpy.run_path(str(ROOT / "examples" / "admissions.py"), run_name="__main__")
    assert sorted(path.name for path in folder.iterdir()) == ["boundary.png", "cost.png"]
    return capsys.readouterr().out


def test_example_on_simulated_students(monkeypatch, capsys, tmp_path):
    printed = run_example(monkeypatch, capsys, tmp_path)
    assert "simulated" in printed
    assert f"0  {np.log(2):.12f}" in printed


def test_example_on_the_exercises_files(monkeypatch, capsys, tmp_path, shared):
    paths = shared / "data" / "ex4x.dat", shared / "data" / "ex4y.dat"
    printed = run_example(monkeypatch, capsys, tmp_path, *paths)
    assert "5  0.405447424928" in printed
    assert "P(not admitted) = 0.668022" in printed
