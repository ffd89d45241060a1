"""Errors whose message is meant for the user: the cause, then what to do."""


class StoreError(Exception):
    """The operation failed for a reason the user can act on.

    `kind` says which sort of failure it is, `cause` what went wrong, and `advice` what to do at
    the command line. An application can show the cause and give advice of its own.
    """

    kind = "failed"

    def __init__(self, cause: str, advice: str = "", *, for_log: str | None = None) -> None:
        """A cause that quotes another program may hold a document, so it needs a `for_log`."""
        super().__init__(f"{cause} {advice}".rstrip())
        self.cause, self.advice, self.for_log = cause, advice, for_log or cause


class UsageError(StoreError):
    """An option's value, or a combination of options, makes no sense."""

    kind = "usage"


class EmptyError(StoreError):
    """There is nothing to work on yet."""

    kind = "empty"


class NotFound(StoreError):
    """There is no such document, topic or collection."""

    kind = "not found"


class NoCollection(NotFound, EmptyError):
    """A collection exists only once it has been given documents, so this is both."""


class ConfirmationRequired(StoreError):
    """A destructive step needs `yes=True`. Nothing has changed."""

    kind = "confirmation required"


class NotAllowed(StoreError):
    """The connection is read-only, or its role lacks a right."""

    kind = "not allowed"


class Unavailable(StoreError):
    """The database or a model's server cannot answer now. The same call may work later."""

    kind = "unavailable"


class SheetNeeded(StoreError):
    """It is not clear which sheet of a workbook holds the documents."""

    def __init__(self, file_name: str, candidates: list[str], sheets: list[str]) -> None:
        super().__init__(
            f"Choose a sheet of {file_name} that has rows: {', '.join(candidates)}.",
            "Name it with --sheet.",
        )
        self.sheets = sheets


def missing_extra(purpose: str, extra: str) -> StoreError:
    return StoreError(
        f"{purpose} needs the '{extra}' extra.",
        f"In the project's folder: pip install '.[{extra}]'",
    )


def require_positive(option: str, value: float | None) -> None:
    if value is not None and not value > 0:
        raise UsageError(f"{option} must be above 0, not {value}.")


def require_threshold(value: float | None) -> None:
    if value is not None and not 0 < value <= 1:
        raise UsageError(
            f"--threshold is a cosine similarity above 0 and at most 1, such as 0.95, not {value}."
        )


def require_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{option} must be one of {', '.join(choices)}, not '{value}'.")
