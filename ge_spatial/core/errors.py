"""The one error that users are meant to see."""


class CheckError(Exception):
    """The check could not run. The message names the cause and the fix, and holds no password."""
