"""`gtb serve`"""


def serve() -> None:
    raise NotImplementedError
