def locate(data, part, folders):
    raise NotImplementedError
