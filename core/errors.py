"""The two ways in which a run ends early without being a bug."""


class BagsightError(Exception):
    """A fault in the user's input. The message names the cause and is shown as it is."""


class Cancelled(Exception):
    """The user asked the run to stop."""
