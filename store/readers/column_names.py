"""What a column's name says about its role."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from store.readers.options import IngestOptions, listed
from store.text.field_names import name_as_words

_DOCUMENT_NOUNS = (
    "ticket issue document doc review feedback message comment tweet case response post".split()
)
_BODIES = """body content message description comment comments review feedback summary question query
    sentence document complaint fulltext 내용 본문 텍스트 리뷰 문의내용 टिप्पणी विवरण पाठ संदेश""".split()
_BODIES += [noun + part for noun in _DOCUMENT_NOUNS for part in ("text", "body", "description")]
_TITLES = ["title", "subject", "제목"]
_TEXTS = {"text", *_BODIES, *_TITLES}
# Under a title, these are the body, and other free text is a reply to it.
MAIN_BODIES = {"body", "description", "content", "내용", "본문", "विवरण"}
_CONVERSATIONS = """messages conversation conversations turns dialog dialogue chat chatlog chathistory transcript
    utterances contents conversationparts 대화 बातचीत""".split()
_TITLE_WORDS = {*_TITLES, "summary", "headline", "शीर्षक", "विषय"}
_DATE_WORDS = re.compile(
    r"date|time|stamp|(?<![a-z])(?:ts|dt|at|on|day|when)(?![a-z])|creat|일시|날짜|일자|일$|दिनांक|तारीख"
)
_CREATION_DATE = re.compile(
    r"creat|record|submit|open|post|sent|receiv|publish|report|review|작성|등록|접수"
)
_UNRELATED_DATE = re.compile(
    r"birth|dob|due|expir|valid|until|deadline|user|account|member|join|생년"
)
# In order of preference.
ID_RANKS = (
    ["id"],
    *([noun + part] for noun in _DOCUMENT_NOUNS for part in ("id", "key", "number", "no")),
    ["uuid", "guid", "번호"],
)
_OTHER_IDS = {"uid"} | {noun + part for noun in _DOCUMENT_NOUNS for part in ("uid", "uuid", "guid")}
DATE_RANKS = (
    "createdat created createdon createddate datecreated creationdate createdtime".split(),
    "date timestamp datetime 날짜 작성일 등록일 दिनांक तारीख".split(),
    "submittedat submitted openedat opened receivedat datereceived publishedat".split(),
)
# Matched against a name's words. "password_hash" is a secret, but "password_changed_at" is not.
_SECRET = re.compile(
    r"""(?:^|[ ])(?:pass[ ]?(?:word|wd|phrase|code)|pwd|secret|token|credentials?|salt|t?otp|cv[vc]
        |(?:api|access|private|secret|signing|encryption|auth|session|license)[ ]?keys?
        |(?:recovery|backup)[ ]codes?|session[ ]?id|sk|authorization|cookie|비밀번호|पासवर्ड)
        (?:[ ]?(?:hash|hashed|digest|encrypted|enc|ciphertext|salt|seed|value|confirmation))*$""",
    re.X,
)
_MAX_NAME_LENGTH = 200  # a longer cell is data, not a column's name


def plain(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]", "", unicodedata.normalize("NFKC", name)).casefold()


def role_of(name: str, options: IngestOptions) -> str | None:
    """What a column of this name would be taken for: text, id, date, or other if an option names it."""
    spelling = plain(name) if len(name) < _MAX_NAME_LENGTH else ""
    text_ranks = [list(map(plain, listed(options.text)))] if options.text else [list(_TEXTS)]
    for role, ranks in (("text", text_ranks), ("id", ID_RANKS), ("date", DATE_RANKS)):
        if any(spelling in rank for rank in ranks):
            return role
    named = (options.id, options.date, options.label, options.vector)
    return "other" if spelling in map(plain, filter(None, named)) else None


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column of this name, or else the only one that differs just in case and spacing."""
    alike = (
        [name]
        if name in columns
        else [column for column in columns if plain(column) == plain(name)]
    )
    return alike[0] if len(alike) == 1 else None


def is_title(name: str) -> bool:
    *before, last = name_as_words(name).split(" ")
    return last in _TITLE_WORDS and (
        not before
        or before[-1] in _DOCUMENT_NOUNS
        or "." in name
        or before[-1] in ("email", "mail")
    )


def is_body(name: str) -> bool:
    return plain(name) in _BODIES or plain(name.rpartition(".")[2]) in (*_BODIES, "text")


def is_conversation(name: str) -> bool:
    return plain(name.rpartition(".")[2]) in _CONVERSATIONS


@lru_cache(4096)
def is_secret(name: str) -> bool:
    """Whether a column holds passwords or keys, or is nested in one that does, as
    "credentials.user" is.
    """
    return any(_SECRET.search(name_as_words(part[-_MAX_NAME_LENGTH:])) for part in name.split("."))


def is_rare_id(name: str) -> bool:
    return plain(name) in _OTHER_IDS


def hints_at_date(name: str) -> bool:
    return bool(_DATE_WORDS.search(name_as_words(name)))


def date_preference(name: str) -> int:
    """Returns 1 if the name suggests a creation date, -1 if an unrelated date, and otherwise 0."""
    return (
        -1 if _UNRELATED_DATE.search(plain(name)) else int(bool(_CREATION_DATE.search(plain(name))))
    )
