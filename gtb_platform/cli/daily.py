"""`gtb daily`"""


def daily() -> None:
    raise NotImplementedError
