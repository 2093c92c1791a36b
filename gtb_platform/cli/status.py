"""`gtb status`"""


def status() -> None:
    raise NotImplementedError
