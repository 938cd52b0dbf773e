"""The one error that users are meant to read."""

import contextlib
from collections.abc import Iterator


class CoveyError(Exception):
    """Something the user can put right. The message is one line that says what and how."""


@contextlib.contextmanager
def naming(source: object, remedy: str = "check the path and its permissions") -> Iterator[None]:
    """Start the message of whatever goes wrong with the name of its source."""
    try:
        yield
    except OSError as error:
        raise CoveyError(f"{source}: {error.strerror or error}; {remedy}") from None
    except UnicodeError:
        raise CoveyError(f"{source}: not UTF-8 text; save it as UTF-8") from None
    except CoveyError as error:
        raise CoveyError(f"{source}: {error}") from None
