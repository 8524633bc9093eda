"""Showing users' text."""


def printable(text: str) -> str:
    """A name may hold control characters, which a terminal would obey and a log would break at."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
