"""The engines' one error."""


class Untraceable(ValueError):
    """The model does something that cannot be traced, so it can be neither compiled nor exported."""
