"""`gtb prune`"""


def prune() -> None:
    raise NotImplementedError
