class Error(RuntimeError):
    """The work failed, as with a full disk or an unreachable farm."""


class InputError(Error, ValueError):
    """A model, a tensor or an argument is wrong, or needs something that tunefarm lacks."""
