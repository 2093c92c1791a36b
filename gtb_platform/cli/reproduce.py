"""`gtb reproduce`"""


def reproduce() -> None:
    raise NotImplementedError
