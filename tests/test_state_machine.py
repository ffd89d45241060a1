"""Any sequence of commands leaves the documents of a plain model, and no stale result."""

import csv
import os
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from datetime import date
from itertools import count

import psycopg
from following import backlog, catch_up
from helpers import column, groups, rows, tables_holding
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from store import EmptyError, Store, StoreError

EXAMPLES = os.environ.get("STORE_TEST_EXAMPLES")
SUBJECTS = ["Refund my lamp", "Password reset fails", "Parcel never arrived", "Invoice total wrong"]
# Once no text has one of these words, no table may have it either.
RARE_WORDS = ["zebulon", "quokka", "xylophone"]
TEXTS = st.sampled_from(
    [
        *SUBJECTS,
        *(f"{text} again!" for text in SUBJECTS),
        *(f"{word} trouble" for word in RARE_WORDS),
    ]
)
DAYS = st.none() | st.sampled_from([date(2026, 3, day) for day in (1, 2, 20)])
TEAMS = st.sampled_from(["red", "blue"])
PICK = st.integers(0, 50)

TABLE = "create table {} (id serial primary key, body text, day date, team text, is_gone boolean default false)"
# None of these fires a trigger for the rows that it changes.
MIGRATIONS = [
    """alter table cases add body2 text; update cases set body2 = body;
       alter table cases drop body; alter table cases rename body2 to body""",
    "alter table cases alter team type varchar using 'red'",
    """create table new (like cases including defaults including indexes);
       insert into new select * from cases where id % 3 > 0; alter sequence cases_id_seq owned by new.id;
       drop table cases; alter table new rename to cases""",
]


@dataclass(frozen=True)
class Row:
    text: str
    day: date | None
    team: str


ROWS = st.builds(Row, TEXTS, DAYS, TEAMS)
has_documents = precondition(lambda machine: machine.file)


class Machine(RuleBasedStateMachine):
    """`file` is what export.csv holds, and `stored` what the store should hold of it.

    `notes` are rows without ids from a second file, whose date column may be read or not. `app`
    writes to the followed table `cases`. `history` has the answers and marks before each correction.
    """

    def __init__(self, store, folder, app):
        super().__init__()
        self.store, self.folder, self.app = store, folder, app
        self.answers, self.marks, self.history = {}, {}, []
        self.file, self.stored, self.labels, self.names = {}, {}, {}, {}
        self.notes, self.note_ids, self.notes_are_dated = [], set(), False
        self.ids = map(str, count())

    def teardown(self):
        if self.store.status().collections:
            self.store.drop("default", yes=True)
        self.app.execute("drop table if exists cases, copy")

    def table(self):
        found = self.app.execute(
            "select id, body, day, team from cases where not is_gone order by id"
        )
        return {f"t{id_}": Row(*row) for id_, *row in found}

    def pick_ids(self, *picks):
        ids = self.with_vectors()
        return [ids[pick % len(ids)] for pick in picks] if ids else []

    def write(self, name, header, lines):
        with (self.folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([header, *lines])
        return self.folder / name

    def sync(self, **options):
        lines = [(id_, row.text, row.day, row.team) for id_, row in self.file.items()]
        self.store.ingest(
            self.write("export.csv", ["id", "text", "date", "team"], lines), replace=True, **options
        )
        self.stored |= self.file

    def change(self, pick, **values):
        id_ = list(self.file)[pick % len(self.file)]
        self.file[id_] = replace(self.file[id_], **values)
        self.sync()

    def pick_topics(self, *picks):
        """Live topics, hidden ones included."""
        live = column(self.store, "select topic_id from store.topic_rows where is_live order by 1")
        return [live[pick % len(live)] for pick in picks] if live else []

    @initialize(first=st.lists(ROWS, min_size=4, max_size=8))
    def start(self, first):
        self.ingest(first)
        for pick, label in enumerate(["money", "access"]):
            self.label(pick, label)
        self.app.execute(TABLE.format("cases"))
        self.store.follow("cases", text="body", date="day", id_prefix="t", only="not is_gone")
        self.insert(first[:3])
        self.run()
        self.classify("nearest")

    @rule(new=st.lists(ROWS, min_size=1, max_size=3))
    def insert(self, new):
        insert = "insert into cases (body, day, team) values (%s, %s, %s)"
        self.app.cursor().executemany(insert, map(astuple, new))
        catch_up(self.store)

    @rule(
        pick=PICK,
        row=ROWS,
        is_seen=st.booleans(),
        change=st.sampled_from(
            [
                "update cases set (body, day, team) = (%(text)s, %(day)s, %(team)s)",
                "update cases set id = default",
                "update cases set is_gone = true",
                "delete from cases",
            ]
        ),
    )
    def write_to_table(self, pick, row, is_seen, change):
        ids = [int(id_[1:]) for id_ in self.table()] or [0]
        with self.app.transaction():
            self.app.execute("" if is_seen else "alter table cases disable trigger all")
            self.app.execute(f"{change} where id = {ids[pick % len(ids)]}", vars(row))
            self.app.execute("" if is_seen else "alter table cases enable trigger all")
        catch_up(self.store)

    @rule(migration=st.sampled_from(MIGRATIONS))
    def migrate(self, migration):
        self.app.execute(migration)
        catch_up(self.store)

    @rule(is_refreshed=st.booleans())
    def empty_and_refill(self, is_refreshed):
        self.app.execute("create table copy as select * from cases; truncate cases")
        self.store.worker(once=True) if is_refreshed else catch_up(self.store)
        assert self.store.documents(where="source=cases") == []
        self.app.execute("insert into cases select * from copy; drop table copy")
        catch_up(self.store)

    @rule(pick=PICK, said=st.booleans())
    def answer(self, pick, said):
        for id_ in self.pick_ids(pick):
            self.store.tag("mine", like="Refund my lamp", **{"include" if said else "exclude": id_})
            self.history.append((self.answers, self.marks))
            self.answers = self.answers | {id_: said}

    @rule(first=PICK, second=PICK, same=st.booleans())
    def mark(self, first, second, same):
        if len(pair := frozenset(self.pick_ids(first, second))) == 2:
            try:
                self.store.mark(*pair, same=same)
            except StoreError as error:
                assert "through other documents" in error.cause
            else:
                self.history.append((self.answers, self.marks))
                self.marks = self.marks | {pair: same}

    @rule(new=st.lists(ROWS, min_size=1, max_size=3))
    def ingest(self, new):
        self.file |= {next(self.ids): row for row in new}
        self.sync()

    @rule(new=st.lists(ROWS, max_size=2), dated=st.booleans())
    def ingest_without_ids(self, new, dated):
        self.notes += new
        if self.notes:
            path = self.write(
                "notes.csv", ["text", "seen", "team"], [(r.text, r.day, r.team) for r in self.notes]
            )
            self.store.ingest(path, source="notes", date="seen" if dated else "")
            ids = {document.id for document in self.store.documents(where="source=notes")}
            assert self.note_ids <= ids
            self.note_ids, self.notes_are_dated = ids, dated

    @has_documents
    @rule(pick=PICK, text=TEXTS)
    def edit(self, pick, text):
        self.change(pick, text=text)

    @has_documents
    @rule(pick=PICK)
    def blank(self, pick):
        self.change(pick, text="")

    @has_documents
    @rule(pick=PICK, day=DAYS, team=TEAMS)
    def redate_and_move(self, pick, day, team):
        self.change(pick, day=day, team=team)

    @has_documents
    @rule(pick=PICK, by_prune=st.booleans())
    def remove(self, pick, by_prune):
        id_ = list(self.file)[pick % len(self.file)]
        del self.file[id_], self.stored[id_]
        self.labels.pop(id_, None)
        if by_prune and self.file:
            self.sync(prune=True, yes=True)
        else:
            self.store.delete(id_)

    @has_documents
    @rule(pick=PICK, label=st.sampled_from(["money", "access", "other", ""]))
    def label(self, pick, label):
        id_ = list(self.file)[pick % len(self.file)]
        self.store.label(id_, label)
        self.labels[id_] = label or None

    @rule(pick=PICK)
    def rename(self, pick):
        for topic in self.pick_topics(pick):
            self.names[topic] = f"Name {topic}"
            self.store.rename_topic(topic, self.names[topic])

    @rule(first=PICK, second=PICK)
    def merge(self, first, second):
        shown = [topic.topic_id for topic in self.store.topics()]
        if len(pair := {shown[pick % len(shown)] for pick in (first, second) if shown}) == 2:
            self.store.merge_topics(*sorted(pair))

    @rule(pick=PICK)
    def split(self, pick):
        for topic in self.pick_topics(pick):
            try:
                assert len(self.store.split_topic(topic)) == 2
            except StoreError as error:
                assert "can have at most" in error.cause or "is hidden" in error.cause

    @rule(document=PICK, pick=PICK)
    def move(self, document, pick):
        if ids := self.with_vectors():
            for topic in self.pick_topics(pick):
                assert self.store.move(ids[document % len(ids)], to=topic) >= 1

    @rule()
    def undo(self):
        with suppress(EmptyError):
            undone = self.store.undo()
            if undone.kind in ("tag", "mark"):
                self.answers, self.marks = self.history.pop()
            if undone.kind == "rename-topic":
                self.names = dict(
                    rows(self.store, "select topic_id, label from store.topic_rows where is_named")
                )

    @rule(pick=PICK, undo=st.booleans())
    def hide(self, pick, undo):
        for topic in self.pick_topics(pick):
            self.store.hide_topic(topic, undo=undo)

    @rule(model=st.sampled_from(["default", "lsa"]), strip=st.sampled_from([[], ["again"]]))
    def reembed(self, model, strip):
        if any(row.text for row in self.stored.values()):
            self.store.reembed(model, strip=strip)

    @has_documents
    @rule(threshold=st.sampled_from([0.9, 0.99]), within=st.sampled_from([None, "team", "label"]))
    def find_dupes(self, threshold, within):
        self.store.find_dupes(threshold, within=within)

    @rule(topics=st.sampled_from([None, 2, 3]), fresh=st.booleans())
    def cluster(self, topics, fresh):
        try:
            self.store.cluster(topics, fresh=fresh)
        except StoreError as error:
            assert "too few for" in error.cause or "--topics can be from" in error.cause

    @rule(method=st.sampled_from(["linear", "nearest"]))
    def classify(self, method):
        labels = column(
            self.store, "select distinct label from store.documents where embedding is not null"
        )
        try:
            self.store.classify_all(method=method)
        except EmptyError:
            assert len(set(labels) - {None}) < 2

    @rule()
    def run(self):
        self.store.run()
        assert self.store.status().collections[0].out_of_date == []

    @invariant()
    def documents_equal_the_model(self):
        def row(document):
            return Row(
                document.text,
                document.created_at and document.created_at.date(),
                document.metadata["team"],
            )

        documents = self.store.documents()
        assert {d.id: (row(d), d.label) for d in documents if d.source == "export.csv"} == {
            id_: (stored, self.labels.get(id_)) for id_, stored in self.stored.items()
        }
        assert {d.id: row(d) for d in documents if d.source == "cases"} == self.table()
        assert backlog(self.store) == (0, 0, 0)
        notes = (
            self.notes if self.notes_are_dated else [replace(note, day=None) for note in self.notes]
        )
        assert sorted((row(d) for d in documents if d.source == "notes"), key=str) == sorted(
            notes, key=str
        )

    @invariant()
    def answers_and_marks_last_as_long_as_their_documents(self):
        ids = {document.id for document in self.store.documents()}
        answers = """select id, answer from store.tag_members join store.document_rows using (seq)
                     where answer is not null"""
        assert dict(rows(self.store, answers)) == {
            id_: said for id_, said in self.answers.items() if id_ in ids
        }
        marks = rows(
            self.store, "select document_id, other_id, same from store.duplicate_decisions"
        )
        assert {frozenset(pair): same for *pair, same in marks} == {
            pair: same for pair, same in self.marks.items() if pair <= ids
        }

    @invariant()
    def nothing_refers_to_what_is_gone(self):
        by_key = {
            "seq": [
                "duplicate_rows",
                "example_rows",
                "prediction_rows",
                "tag_members",
                "decision_rows",
            ],
            "vector_id": ["vectors", "assignment_rows", "outlier_rows"],
        }
        orphans = " union all ".join(
            f"select '{table}' from store.{table} "
            f"where {key} not in (select coalesce({key}, 0) from store.document_rows)"
            for key, tables in by_key.items()
            for table in tables
        )
        assert column(self.store, orphans) == []
        assert set(column(self.store, "select label from store.predictions")) <= set(
            self.labels.values()
        )

    @invariant()
    def current_results_are_complete(self):
        (status,) = self.store.status().collections
        checks = {
            "find-dupes": self.check_groups,
            "cluster": self.check_topics,
            "outliers": self.check_outliers,
            "classify": self.check_predictions,
            "tags": self.check_tags,
        }
        for command, stored_settings in status.settings.items():
            if command not in status.out_of_date:
                checks[command](**stored_settings)

    @invariant()
    def run_would_succeed(self):
        self.store.run(dry_run=True)

    def with_vectors(self, condition="true"):
        return sorted(
            column(
                self.store,
                f"select id from store.documents where embedding is not null and {condition}",
            )
        )

    def check_groups(self, threshold, within=None):
        keeper_of, embedded = groups(self.store), set(self.with_vectors())
        marks = {pair: same for pair, same in self.marks.items() if pair <= embedded}
        for pair, same in marks.items():
            assert (len({keeper_of.get(id_, id_) for id_ in pair}) == 1) == same
        if marks:  # they overrule the threshold
            return
        order = column(
            self.store, "select id from store.document_rows order by created_at nulls last, seq"
        )
        same = {
            None: "true",
            "team": "a.metadata -> 'team' = b.metadata -> 'team'",
            "label": "a.label = b.label",
        }[within]
        pairs = f"""select a.id, b.id, 1 - (a.embedding <=> b.embedding)
                    from store.documents a, store.documents b where {same}"""
        scores = {
            (a, b): score for a, b, score in rows(self.store, pairs) if (score or 0) >= threshold
        }
        keepers, members = [], {}
        for id_ in order:
            if near := [keeper for keeper in keepers if (keeper, id_) in scores]:
                members[id_] = max(near, key=lambda keeper: scores[keeper, id_])
            else:
                keepers.append(id_)
        assert keeper_of == members

    def check_topics(self, method, topics=None):
        shown = self.store.topics()
        for topic in shown:
            examples = self.store.topic(topic.topic_id).examples
            assert topic.size and {self.store.get(e.document_id).topic_id for e in examples} == {
                topic.topic_id
            }
            assert topic.label == self.names.get(topic.topic_id, topic.label)
        unsettled = """select from store.vectors left join store.assignment_rows using (vector_id)
                       where is_settled is not true"""
        assert not rows(self.store, unsettled)
        if topics and not rows(
            self.store,
            "select from store.topic_rows where is_live and (is_named or is_shaped or is_hidden)",
        ):
            assert len(shown) == min(topics, self.store.status().collections[0].vectors)
        texts = " ".join(
            row.text for row in (*self.stored.values(), *self.notes, *self.table().values())
        )
        assert tables_holding(self.store, *(word for word in RARE_WORDS if word not in texts)) == []

    def check_tags(self):
        tagged = set(column(self.store, "select document_id from store.document_tags"))
        for id_ in self.answers.keys() & self.with_vectors():
            assert (id_ in tagged) == self.answers[id_]

    def check_outliers(self):
        assert (
            sorted(column(self.store, "select document_id from store.outliers"))
            == self.with_vectors()
        )

    def check_predictions(self, method):
        assert sorted(
            column(self.store, "select document_id from store.predictions")
        ) == self.with_vectors("label is null")


def test_any_sequence_of_commands(url, tmp_path):
    """STORE_TEST_EXAMPLES=200 searches further, from a random seed."""
    with Store(url) as store, psycopg.connect(url, autocommit=True) as app:
        run_state_machine_as_test(
            lambda: Machine(store, tmp_path, app),
            settings=settings(
                max_examples=int(EXAMPLES or 5),
                stateful_step_count=25,
                derandomize=not EXAMPLES,
                database=None,
                deadline=None,
                phases=[Phase.generate],  # shrinking would replay hundreds of slow sequences
                suppress_health_check=list(HealthCheck),
            ),
        )
