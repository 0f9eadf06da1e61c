"""The two ways in which a run ends early without being a bug."""

from .credentials import without_secrets


class BagsightError(Exception):
    """A fault in the user's input. The `message` names the cause, and is shown less any secrets."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))


class Cancelled(Exception):
    """The user asked the run to stop."""
