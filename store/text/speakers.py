"""The names that help desks and chat programs give to the two sides of a conversation."""

import re
import unicodedata

CUSTOMERS = frozenset(
    "user enduser customer client human caller visitor requester contact guest lead "
    "고객 고객님 사용자 ग्राहक उपयोगकर्ता".split()
)
AGENTS = frozenset(
    "assistant agent bot chatbot ai gpt model system developer tool function admin operator support staff "
    "rep representative advisor 상담원 상담사 챗봇 एजेंट सहायक".split()
)


def role_name(speaker: str) -> str:
    """Spells "End-user" and "SPEAKER 1" as the lists above would."""
    return re.sub(r"[\s\d_.:-]", "", same_name(speaker))


def same_name(speaker: str) -> str:
    """One spelling for a name, whatever its case or Unicode form."""
    return unicodedata.normalize("NFKC", speaker).strip().casefold()
