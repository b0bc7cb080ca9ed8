"""The one exception that is the user's to fix."""


class InputError(Exception):
    """The input is at fault. The message names the file, the cause and the remedy."""
