"""Reads the best quotes among the documents that pass a filter."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, func, select

from store.context import Context
from store.db import tables
from store.db.collections import Collection
from store.db.filters import Filter, require_tag, require_topic
from store.db.transaction import Transaction
from store.insights.person_fields import read_names
from store.insights.quoter import MARGIN, TYPICAL, Quoter
from store.text import masking
from store.text.masking.people import People

_CHARACTERS_READ = 3000
_FAMILIAR_SAMPLE = 2000  # texts that show which words are usual here, and so are nobody's name
_DOCUMENT = tables.documents.c


class _Candidate(NamedTuple):
    seq: int
    id: str
    text: str
    is_cut: bool


class Quotes:
    def __init__(
        self, context: Context, transaction: Transaction, collection: Collection, *, mask: bool
    ) -> None:
        self._context = context
        self._transaction, self._collection, self._mask = transaction, collection, mask

    def best(self, chosen: Filter, limit: int) -> list[str]:
        """Up to `limit` quotes that are typical and short, and unlike each other as far as the texts are."""
        candidates = self._candidates(chosen, max(TYPICAL, 3 * limit))
        quoter = Quoter(self._people(candidates) if self._mask else None, candidates)
        numbers = range(len(candidates))
        best = [*quoter.typical(numbers, limit), *quoter.examples(numbers, len(numbers))]
        return list(dict.fromkeys(quoter.quoted[number] for number in best))[:limit]

    def of(self, ids: Sequence[str]) -> dict[str, str]:
        """A quote of each of these documents, by id."""
        candidates = self._read(_DOCUMENT.id.in_(ids), len(ids))
        quoter = Quoter(self._people(candidates) if self._mask else None, candidates)
        return {candidate.id: quoter.quote(number) for number, candidate in enumerate(candidates)}

    def masked(self, text: str) -> str:
        if not self._mask:
            return text
        return masking.mask(
            text, replace(masking.IDENTITY, known_names=self._usual_people.mentions)
        )

    def _candidates(self, chosen: Filter, limit: int) -> list[_Candidate]:
        """Those that fit the tag best. Without one, the most typical of the largest topic that has a subject."""
        transaction, collection = self._transaction, self._collection
        placed, topic = tables.assignments.c, tables.topics.c
        order: list[ColumnElement[object]] = [placed.score.desc().nulls_last()]
        query = select(_DOCUMENT.seq).select_from(tables.documents_with_topics)
        if topic_id := chosen.given.get(
            "topic"
        ):  # as a join, this takes half the time of the filter
            require_topic(transaction, collection, topic_id)
            query, chosen = query.where(placed.topic_id == topic_id), chosen.without("topic")
        elif "topic" not in chosen.given and (name := chosen.given.get("tag")):
            member = tables.tag_members.c
            is_tag = member.tag_id == require_tag(transaction, collection, name)
            query = query.join(
                tables.tag_members,
                tables.same(tables.documents, tables.tag_members, "seq") & is_tag,
            )
            order = [member.score.desc()]
        elif "topic" not in chosen.given:
            size = func.count().over(partition_by=topic.topic_id)
            order = [topic.is_general.asc().nulls_last(), size.desc(), *order]
        seqs = transaction.column(
            query.where(chosen.condition(transaction, collection), _DOCUMENT.vector_id.is_not(None))
            .order_by(*order, _DOCUMENT.seq)
            .limit(limit)
        )
        by_seq = {
            candidate.seq: candidate for candidate in self._read(_DOCUMENT.seq.in_(seqs), limit)
        }
        return [by_seq[seq] for seq in seqs if seq in by_seq]

    def _read(self, condition: ColumnElement[bool], limit: int) -> list[_Candidate]:
        length = _CHARACTERS_READ + MARGIN
        rows = self._transaction.rows(
            select(_DOCUMENT.seq, _DOCUMENT.id, func.left(_DOCUMENT.text, length).label("text"))
            .where(self._collection.owns(tables.documents), condition)
            .order_by(_DOCUMENT.seq.desc())
            .limit(limit)
        )
        return [
            _Candidate(row["seq"], row["id"], row["text"], len(row["text"]) == length)
            for row in rows
        ]

    @cached_property
    def _usual_people(self) -> People:
        def read() -> People:
            newest = self._read(_DOCUMENT.vector_id.is_not(None), _FAMILIAR_SAMPLE)
            return People(
                self._names(newest, everywhere=True), [candidate.text for candidate in newest], ()
            )

        return self._context.keep(self._collection, "people", self._collection.version, read)

    def _people(self, candidates: list[_Candidate]) -> People:
        return self._usual_people.with_names(self._names(candidates, everywhere=False))

    def _names(self, candidates: list[_Candidate], *, everywhere: bool) -> set[str]:
        seqs = np.array([candidate.seq for candidate in candidates], np.int64)
        return read_names(self._transaction, self._collection, seqs, everywhere=everywhere)
