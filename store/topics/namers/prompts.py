"""What a language model is asked. A small one follows examples better than it follows instructions.

The examples were written for this project, on subjects unlike those of the benchmarks.
"""

from collections.abc import Iterable, Sequence

from store.text.language import ENGLISH, KOREAN
from store.topics.algorithms.tone import COMPLAINT, NEUTRAL, PRAISE

Message = dict[str, str]

_HEADINGS = {
    ENGLISH: {
        NEUTRAL: "Messages",
        COMPLAINT: "Complaints",
        PRAISE: "Praise",
        "keywords": "Keywords",
    },
    KOREAN: {
        NEUTRAL: "메시지",
        COMPLAINT: "불만",
        PRAISE: "칭찬",
        "keywords": "핵심어",
    },
}
TOPIC_TASK = {
    ENGLISH: "You name groups of similar messages for a report. Reply with one specific heading of two to five "
    "words that says what most of the messages are about.",
    KOREAN: "비슷한 메시지 묶음에 보고서용 제목을 붙입니다. "
    "대부분의 메시지가 말하는 내용을 짧은 한국어 명사구 하나로 답하세요.",
}
# Only in English. The built-in model's Korean headings were misleading more often than not.
THEME_TASK = (
    "You write the section headings of a report. Reply with one heading of one to four words that covers "
    "all of the topics."
)
# The tone, the messages, their keywords, and the name.
_TOPICS = {
    ENGLISH: [
        (
            NEUTRAL,
            "says delivered but there is nothing here|thanks for nothing, the driver left my parcel next door"
            "|my package went to another street|where did you leave it? not at my door",
            "delivered, parcel, address, neighbour, driver",
            "Misdelivered parcels",
        ),
        (
            NEUTRAL,
            "can i move my appointment to friday|how do i pick another time with the doctor?"
            "|need to reschedule, something came up|i can't make it at 3, any later slot?",
            "appointment, reschedule, time, friday, slot",
            "Rescheduling an appointment",
        ),
        (
            COMPLAINT,
            "battery dies by noon since the new firmware|worst watch ever, drains so fast"
            "|only lasts 3 hours now. fix it|battery life is a joke and the strap itches",
            "battery, drain, charge, watch, hours",
            "Battery drains quickly",
        ),
        (
            NEUTRAL,
            "pdf renderer drops ligatures|support right-to-left text in pdf tables"
            "|refactor the pdf font loader|pdf: wrong margins on the last page",
            "pdf, renderer, font, page, support",
            "PDF rendering",
        ),
        (
            PRAISE,
            "our guide knew every street, loved it|wonderful tour, the guide had an answer for everything"
            "|great day out and such an expert guide",
            "guide, tour, knew, great, history",
            "Knowledgeable tour guides",
        ),
        (
            NEUTRAL,
            "please let us export to excel|good tool but no way to save my data as a file"
            "|would be nice to download the table as csv",
            "export, add, csv, download",
            "Requests for data export",
        ),
        (
            COMPLAINT,
            "stood 40 minutes at the till|one cashier for the whole shop, never again"
            "|the line went round the aisle|why do i always wait so long to pay",
            "wait, minutes, cashier, line, till",
            "Long queues at checkout",
        ),
        (
            NEUTRAL,
            "when do you close on sunday|are you open on new year's day?|what time does the pool open",
            "open, close, time, sunday",
            "Opening hours",
        ),
    ],
    KOREAN: [
        (
            COMPLAINT,
            "배송 완료라는데 물건이 없어요|택배가 옆집으로 갔네요|엉뚱한 주소에 두고 가면 어떡해요",
            "택배, 배송, 주소, 옆집",
            "택배 오배송",
        ),
        (
            NEUTRAL,
            "금요일로 진료 예약 바꿀 수 있나요|시간 변경은 어떻게 해요|일이 생겨서 날짜를 옮기고 싶어요",
            "예약, 변경, 시간, 바꾸다",
            "진료 예약 변경",
        ),
        (
            PRAISE,
            "가이드님이 설명을 잘 해주셔서 좋았어요|역사를 재밌게 알려주셨어요 최고|해설이 알차네요",
            "가이드, 설명, 좋다, 해설",
            "알찬 가이드 해설",
        ),
        (
            COMPLAINT,
            "전원이 안 켜져요|버튼 눌러도 반응이 없네요 짜증|어제부터 청소기가 안 켜집니다",
            "전원, 켜지다, 버튼, 청소기",
            "전원이 켜지지 않음",
        ),
        (
            NEUTRAL,
            "올여름 폭염에 배추값 두 배로|장마 끝나자 채소 가격 급등|사과 한 알에 오천 원",
            "가격, 배추, 급등, 채소",
            "농산물 가격 상승",
        ),
        (
            COMPLAINT,
            "주차할 데가 너무 없어요|자리 좀 늘려주세요|차 댈 곳이 없어서 그냥 왔어요",
            "주차, 자리, 없다, 늘리다",
            "주차 공간 부족",
        ),
    ],
}
_THEMES = [
    ("Misdelivered parcels|Late deliveries|Damaged boxes", "Shipping and delivery"),
    ("Battery drains quickly|Charger overheats", "Battery and charging"),
    ("Cold meals|Small portions|Requests for vegan dishes", "Food"),
    ("Dirty rooms|Noisy air conditioning|Uncomfortable beds|No hot water", "Room condition"),
    ("PDF rendering|Font loading|Image scaling", "Document rendering"),
    ("Rescheduling an appointment|Missed reminders|Long waiting lists", "Appointments"),
]


def _listed(heading: str, items: Iterable[str]) -> str:
    return "\n".join([f"{heading}:", *(f"- {item}" for item in items)])


def shown_keywords(language: str, keywords: Sequence[str]) -> str:
    """In Korean the model strings many keywords together, verbs too, so it gets only three nouns."""
    if language == KOREAN:
        return ", ".join([keyword for keyword in keywords if not keyword.endswith("다")][:3])
    return ", ".join(keywords[:6])


def topic_question(language: str, tone: str, messages: Iterable[str], keywords: str) -> str:
    headings = _HEADINGS.get(language, _HEADINGS[ENGLISH])
    return f"{_listed(headings[tone], messages)}\n{headings['keywords']}: {keywords}"


def theme_question(labels: Iterable[str]) -> str:
    return _listed("Topics", labels)


def topic_examples(language: str) -> list[tuple[str, str]]:
    return [
        (
            topic_question(
                language, tone, messages.split("|"), shown_keywords(language, keywords.split(", "))
            ),
            name,
        )
        for tone, messages, keywords, name in _TOPICS[language]
    ]


def theme_examples() -> list[tuple[str, str]]:
    return [(theme_question(labels.split("|")), name) for labels, name in _THEMES]


def conversation(task: str, examples: Sequence[tuple[str, str]], question: str) -> list[Message]:
    turns = [("system", task)]
    for asked, answered in examples:
        turns += [("user", asked), ("assistant", answered)]
    return [{"role": role, "content": content} for role, content in [*turns, ("user", question)]]
