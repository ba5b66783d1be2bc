"""The result of a fit."""

from irls.results.diagnostics import Diagnostics
from irls.results.keeping import Keeping
from irls.results.plotting import Plotting
from irls.results.printing import Printing


class Result(Printing, Plotting, Keeping, Diagnostics):
    """A fitted model, as `logit`, `probit`, `glm` and `load` return it. It is immutable.

    In the examples of its methods, `students` is the table in `data/admissions.csv`, and `fit`
    is ``irls.logit("admitted ~ exam1 + exam2", students)``.
    """
