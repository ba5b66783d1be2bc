from irls.results.diagnostics import Diagnostics


class Keeping(Diagnostics):
    pass


def load() -> None:
    raise NotImplementedError
