"""Who gets into college? Logistic regression by Newton's method, on two exam scores.

    python examples/admissions.py                      simulated students
    python examples/admissions.py ex4x.dat ex4y.dat    the exercise's own files

This follows exercise 4 of Andrew Ng's Stanford OpenClassroom machine learning course. It needs
the plot extra, and writes boundary.png and cost.png to the working directory.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import irls


def read_students(paths: list[str]) -> pd.DataFrame:
    if not paths:
        print("Data: data/admissions.csv, which is simulated and describes no real people.")
        return pd.read_csv(Path(__file__).resolve().parent.parent / "data" / "admissions.csv")
    if len(paths) != 2 or not all(Path(path).is_file() for path in paths):
        sys.exit("Give no arguments, or the paths of two files: ex4x.dat, then ex4y.dat.")
    scores, admitted = (np.loadtxt(path) for path in paths)
    if admitted.ndim != 1 or scores.shape != (len(admitted), 2):
        sys.exit("The first file must have two scores a line, and the second a 0 or 1 for each.")
    print(f"Data: {paths[0]} and {paths[1]}.")
    return pd.DataFrame(scores, columns=["exam1", "exam2"]).assign(admitted=admitted.astype(int))


def main() -> None:
    students = read_students(sys.argv[1:])
    print(f"{len(students)} students, {students['admitted'].sum()} admitted. The first five:\n")
    print(students.head().to_string(index=False), end="\n\n")

    # Newton's method from the textbook's start, where every coefficient is 0 and J is log 2.
    fit = irls.logit("admitted ~ exam1 + exam2", students, start=0)
    print(fit.summary())

    print("\nIteration  Cost J")
    for iteration, cost in enumerate(fit.cost_trace):
        print(f"{iteration:9}  {cost:.12f}")

    admitted = fit.predict({"exam1": 20, "exam2": 80}).item()
    print("\nWith 20 on exam 1 and 80 on exam 2:")
    print(f"P(admitted) = {admitted:.6f}, P(not admitted) = {1 - admitted:.6f}\n")

    for name, plot in (("boundary.png", fit.plot_boundary), ("cost.png", fit.plot_cost)):
        plot().figure.savefig(name, dpi=110)
        print(f"Saved {name}")


if __name__ == "__main__":
    main()
