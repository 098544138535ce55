"""The error that users are meant to read."""


class InputError(ValueError):
    """Bad input. The message is one or two lines: the file, the cause and the mend."""
