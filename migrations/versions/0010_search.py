"""Search from SQL alone, and an error for an unknown collection in every function."""

import sys
from pathlib import Path

import regex
from alembic import op

revision = "0010"
down_revision = "0009"


def _ranges(pattern: str, characters: str) -> str:
    """The characters that match, spelled for a bracket expression."""
    runs = regex.findall(f"{pattern}+", characters)
    return "".join(rf"\U{ord(run[0]):08x}-\U{ord(run[-1]):08x}" for run in runs)


def upgrade() -> None:
    # PostgreSQL's own lower() and \w depend on the server's locale, and leave out Hindi's vowel signs.
    characters = "".join(map(chr, range(sys.maxunicode + 1)))
    capitals = [
        letter
        for letter in regex.findall(r"\p{Changes_When_Lowercased}", characters)
        if len(letter.lower()) == 1
    ]
    values = {
        "word_characters": _ranges(r"[\p{L}\p{M}\p{N}]", characters),
        "unspaced": _ranges(r"[\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]", characters),
        "capitals": "".join(capitals),
        "small_letters": "".join(letter.lower() for letter in capitals),
    }
    script = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8")
    for name, value in values.items():
        script = script.replace(f"<{name}>", value)
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
