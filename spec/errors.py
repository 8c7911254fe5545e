"""The one error that users can put right."""


class QfpgaError(Exception):
    """Bad input or a missing tool; the message is one line that names the cause."""
