"""Divides the name of a column or field into words."""

import re

# `\w` leaves out the vowel signs of Indian scripts.
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[^\w\u0900-\u0dff]|[\d_]")


def name_as_words(name: str) -> str:
    """Gives "customer email" for "customerEmail", "Customer_Email" and "customer.email2"."""
    return " ".join(_BETWEEN_WORDS.sub(" ", name).casefold().split())
