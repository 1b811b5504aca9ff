"""The error that users are meant to read, and the one that they ask for."""


class UserError(Exception):
    """Something the user can put right. The message is one line that names the cause."""


class Cancelled(Exception):
    """The work was stopped on request, and left nothing behind."""


def describe(error: BaseException) -> str:
    """One line for a ``UserError``, or for a failure that the operating system reported."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(str(error).splitlines())


def needs_joints(what: str) -> str:
    """Why something cannot be done with the deformable part model's results."""
    return f"{what} needs joints, and the deformable part model finds only boxes"
