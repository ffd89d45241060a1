"""`--namer local`: a small language model on this machine proposes several names."""

import math
from collections.abc import Sequence

from store.language_model.chat import ChatModel
from store.progress import Progress
from store.text.language import ENGLISH, KOREAN, language_of
from store.topics.algorithms.key_phrases import KeyPhrases
from store.topics.algorithms.namer import Brief, Member, Proposal
from store.topics.namers import prompts

_PROPOSALS = 8
_RIVALS = 3  # key phrases
# Korean takes about three times the tokens for a character, and says more with each.
_TYPICAL_MESSAGES = {ENGLISH: 10, KOREAN: 7}
_OTHER_MESSAGES = {ENGLISH: 8, KOREAN: 5}
_MESSAGE_CHARACTERS = {ENGLISH: 120, KOREAN: 40}
_NAME_TOKENS = {ENGLISH: 9, KOREAN: 13}
_MEMBERS_SHOWN = 8  # of a theme
# These turn a log probability into a confidence. They were fitted with the weights of `name_checks`.
_PER_LOG_PROBABILITY = 0.05
# A gap to the likeliest name counts up to this much, on the typical texts and on the others.
_MAX_GAP_TYPICAL, _MAX_GAP_OTHER = 5, 10


class LocalNamer:
    """It writes the languages that `prompts` has examples in."""

    is_trusted = False

    def __init__(self, name: str, progress: Progress) -> None:
        self._model = ChatModel(name, progress)

    def name_topic(self, brief: Brief) -> list[Proposal]:
        """Writes names for the typical texts, and rates them and the key phrases on other texts.

        A name that only fits the texts that it was written for is unlikely for the others.
        """
        language = brief.language
        if language not in prompts.TOPIC_TASK:
            return []

        def conversation(texts: Sequence[str], keywords: str) -> list[prompts.Message]:
            messages = [_shortened(text, _MESSAGE_CHARACTERS[language]) for text in texts]
            question = prompts.topic_question(language, brief.tone, messages, keywords)
            return prompts.conversation(
                prompts.TOPIC_TASK[language], prompts.topic_examples(language), question
            )

        # The model heeds the last messages most, so the most typical come last.
        typical = brief.examples[: _TYPICAL_MESSAGES[language]][::-1]
        written = self._write(
            language, conversation(typical, prompts.shown_keywords(language, brief.keywords))
        )
        quoted = [
            one.name[0].upper() + one.name[1:] for one in KeyPhrases().name_topic(brief)[:_RIVALS]
        ]
        names = list(dict.fromkeys([*written, *quoted]))
        if not names:
            return []
        others = sorted((" ".join(text.split()) for text in brief.texts), key=typical.__contains__)
        likelihoods = self._model.log_probabilities(
            conversation(others[: _OTHER_MESSAGES[language]], ""), names
        )
        best_written, proposals = max(written.values(), default=0), []
        for name, likelihood in zip(names, likelihoods, strict=True):
            gap = min(best_written - written.get(name, -math.inf), _MAX_GAP_TYPICAL)
            gap += min(max(likelihoods) - likelihood, _MAX_GAP_OTHER)
            proposals.append(
                Proposal(name, -_PER_LOG_PROBABILITY * gap, is_quoted=name not in written)
            )
        return proposals

    def name_theme(self, members: Sequence[Member]) -> list[Proposal]:
        labels = [member.label[:80] for member in members[:_MEMBERS_SHOWN]]
        if language_of(" ".join(labels).lower()) != ENGLISH:
            return []
        conversation = prompts.conversation(
            prompts.THEME_TASK, prompts.theme_examples(), prompts.theme_question(labels)
        )
        written = self._write(ENGLISH, conversation)
        return [
            Proposal(name, _PER_LOG_PROBABILITY * likelihood)
            for name, likelihood in written.items()
        ]

    def same_topics(self, topics: Sequence[tuple[str, Brief]]) -> None:
        return None

    def _write(self, language: str, conversation: list[prompts.Message]) -> dict[str, float]:
        """Names in the right script, with their log probabilities."""
        return {
            answer.text.rstrip("."): answer.log_probability
            for answer in self._model.answers(conversation, _PROPOSALS, _NAME_TOKENS[language])
            if answer.text.rstrip(".")
            and (language_of(answer.text.lower()) == KOREAN) == (language == KOREAN)
        }


def _shortened(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[:characters].rsplit(" ", 1)[0]
