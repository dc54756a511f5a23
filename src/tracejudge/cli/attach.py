def attach() -> None:
    raise NotImplementedError
