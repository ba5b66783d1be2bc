from irls.results.diagnostics import Diagnostics


class Plotting(Diagnostics):
    pass
