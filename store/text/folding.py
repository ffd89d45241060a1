"""Gives one spelling to texts that people read as the same. `store.fold` does the same in SQL."""

import re
import unicodedata

# Joiners, direction marks, variation selectors and fillers, and the marks that `syntax` and `preparation` insert.
_INVISIBLE = re.compile(
    "[\x01-\x03\u00ad\u034f\u061c\u115f\u1160\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0]"
)
LINE_BREAK = re.compile("\r\n?|[\x85\u2028\u2029]")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_DEVANAGARI = re.compile("[\u0900-\u097f]")
# The chandrabindu becomes an anusvara, and the nukta goes.
_HINDI_LETTERS = str.maketrans("ँऑऩऱऴ", "ंआनरळ", "\u093c")
_HINDI_SPELLINGS = [
    (re.compile(pattern), folded)
    for pattern, folded in (
        ("ॅं", "ं"),  # two ways to type a chandrabindu on a keyboard that lacks it
        ("ॉं", "ां"),
        ("[ङञणन]्(?=[क-घच-झट-ढत-धस])|म्(?=[प-भ])", "ं"),  # हिन्दी and हिंदी
        ("(?<=[अ-हा-ौ])यी", "ई"),  # गयी and गई
        ("(?<=[अ-हा-ौ])ये", "ए"),  # लिये and लिए
    )
]


def is_blank(text: str) -> bool:
    return not _INVISIBLE.sub("", text).strip()


def fold(text: str, *, keep_forms: bool = False) -> str:
    """Drops invisible characters, and unifies digits, line breaks and Hindi's equivalent spellings.

    Forms such as "²" and "Ａ" become plain too, unless `keep_forms` is given.
    """
    text = unicodedata.normalize("NFC" if keep_forms else "NFKC", _INVISIBLE.sub("", text))
    if not text.isascii():
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)
        if _DEVANAGARI.search(text):
            text = text.translate(_HINDI_LETTERS)
            for pattern, folded in _HINDI_SPELLINGS:
                text = pattern.sub(folded, text)
    return LINE_BREAK.sub("\n", text)
