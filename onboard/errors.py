"""The one error that users are meant to read."""


class CoveyError(Exception):
    """Something the user can put right. The message is one line that says what and how."""
