"""What a correction of any analysis returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Correction:
    """A change that a person made, or that `undo` took back."""

    # The command, such as "merge-topics".
    kind: str
    topic_ids: list[int]
    # How many documents changed their topic.
    documents: int
    # What it was, such as "the removal of 'refunds'", where `kind` does not say enough.
    subject: str = ""
