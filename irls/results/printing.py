from irls.results.diagnostics import Diagnostics


class Printing(Diagnostics):
    pass


def table() -> None:
    raise NotImplementedError
