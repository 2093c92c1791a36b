"""`gtb tune`"""


def tune() -> None:
    raise NotImplementedError
