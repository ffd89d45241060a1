"""Fixed names for texts without a subject. Asked to name those, a language model invents a subject."""

from store.text.language import ENGLISH, HINDI, KOREAN
from store.topics.algorithms.tone import COMPLAINT, NEUTRAL, PRAISE

_TOPICS = {
    PRAISE: {
        ENGLISH: "General praise and thanks",
        HINDI: "सामान्य प्रशंसा",
        KOREAN: "일반적인 칭찬과 감사",
    },
    COMPLAINT: {ENGLISH: "General dissatisfaction", HINDI: "सामान्य असंतोष", KOREAN: "일반적인 불만"},
    NEUTRAL: {
        ENGLISH: "Remarks with no clear subject",
        HINDI: "बिना विषय की टिप्पणियाँ",
        KOREAN: "주제가 없는 짧은 글",
    },
}
_GENERAL_THEME = {ENGLISH: "General comments", HINDI: "सामान्य टिप्पणियाँ", KOREAN: "일반 의견"}
_PRAISE_THEME = {ENGLISH: "Positive feedback", HINDI: "सकारात्मक प्रतिक्रिया", KOREAN: "긍정적인 평가"}


def general_topic_name(tone: str, language: str) -> str:
    return _TOPICS[tone].get(language, _TOPICS[tone][ENGLISH])


def plain_theme_name(language: str, *, is_general: bool) -> str:
    """For the theme of the general topics, or else for that of the praise that has a subject."""
    names = _GENERAL_THEME if is_general else _PRAISE_THEME
    return names.get(language, names[ENGLISH])
