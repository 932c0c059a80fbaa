"""Errors that a user can cure. Each message names the cause and the cure."""


class PcvaeError(Exception):
    """The base of every error that the commands report without a traceback."""


class DataError(PcvaeError):
    """A corpus, an input file or prepared data is missing, damaged or past a limit."""


class StorageError(PcvaeError):
    """A path or URI cannot be read or written."""
