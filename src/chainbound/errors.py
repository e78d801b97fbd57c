"""What chainbound raises and warns with."""


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the value and the remedy."""


class ToleranceWarning(UserWarning):
    """The bounds are valid, but further apart from the exact ones than the tolerance asked for."""
