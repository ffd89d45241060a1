import json
import subprocess
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from helpers import CASES, STORE, as_rows, blob, column, groups, rows

from store import Store, StoreError
from store.duplicates import analysis as find
from store.duplicates import documents, sketches
from store.duplicates.algorithms import cells, screen
from store.duplicates.algorithms import groups as grouping
from store.support.arrays import unit


def clumps(random, count, width):
    centres = random.normal(size=(12, width)) + 1.5
    made = np.concatenate(
        [blob(random, centre, count // 12, random.uniform(0.1, 0.7)) for centre in centres]
    )
    return made[random.integers(len(made), size=count)]  # with copies


def brute_force(store, threshold, within=None, within_days=None):
    """Pairs and groups straight from the definition, scored by a plain SQL self-join."""
    order = column(store, "select id from store.document_rows order by created_at nulls last, seq")
    days_apart = "extract(epoch from a.created_at - b.created_at) / 86400"
    scores = {
        (a, b): similarity
        for a, b, similarity in rows(
            store,
            f"""select a.id, b.id, 1 - (a.embedding <=> b.embedding) from store.documents a, store.documents b
                where a.id <> b.id and 1 - (a.embedding <=> b.embedding) >= {threshold}
                and {f"a.metadata -> '{within}' = b.metadata -> '{within}'" if within else "true"}
                and {f"abs({days_apart}) <= {within_days}" if within_days else "true"}""",
        )
    }
    keepers, members = [], {}
    for id_ in order:
        near = [keeper for keeper in keepers if (keeper, id_) in scores]
        if near:
            members[id_] = max(near, key=lambda keeper: scores[keeper, id_])
        else:
            keepers.append(id_)
    place = {id_: at for at, id_ in enumerate(order)}
    return sorted((a, b) for a, b in scores if place[a] < place[b]), members


@pytest.fixture
def small_units(monkeypatch):
    """So that a few hundred rows meet every limit that a million would."""
    monkeypatch.setattr(cells, "_ROWS_PER_CELL", 25)
    monkeypatch.setattr(cells, "_LARGEST_PIECE", 40)
    monkeypatch.setattr(screen, "_TILE_ROWS", 7)
    monkeypatch.setattr(screen, "_TILE_COLUMNS", 16)
    monkeypatch.setattr(screen, "_CANDIDATES_PER_UNIT", 60)
    monkeypatch.setattr(grouping, "_FEWEST_PAIRS", 30)
    monkeypatch.setattr(sketches, "_FEWEST_SAVED", 10)
    monkeypatch.setattr(sketches, "_ROWS_PER_PART", 30)


def dated(random, vectors, prefix="", first_day=0, undated=0.0):
    start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=first_day)
    return [
        row
        | {
            "created_at": None
            if random.random() < undated
            else start + timedelta(days=int(random.integers(9)))
        }
        | ({"customer": int(random.integers(3))} if random.random() < 0.9 else {})
        for row in as_rows(vectors, prefix)
    ]


@pytest.mark.parametrize("seed", range(12))
def test_pairs_and_groups_equal_brute_force(store, small_units, seed):
    random = np.random.default_rng(seed)
    threshold = [0.5, 0.8, 0.9, 0.95, 0.99, 1.0][seed % 6]
    limits = [
        {},
        {},
        {"within": "customer"},
        {"within_days": 2},
        {"within": "customer", "within_days": 3},
    ][seed % 5]
    scaled = clumps(random, 360, [3, 40, 200, 600][seed % 4]) * random.choice([1, 7], (360, 1))
    store.ingest(dated(random, scaled, undated=0.2), vector="v")
    pairs, members = brute_force(store, threshold, **limits)
    assert pairs
    assert sorted(pair[:2] for pair in store.pairs(threshold, **limits)) == pairs
    store.find_dupes(threshold, **limits)
    assert groups(store) == members


@pytest.mark.parametrize("seed", range(4))
def test_any_history_ends_as_a_run_from_scratch(store, small_units, seed):
    random = np.random.default_rng(seed)
    limits = [{}, {"within": "customer"}, {"within_days": 12}, {}][seed]
    pool, incremental = iter(clumps(random, 600, 150)), set()

    def take(count, prefix, day):
        return dated(random, [next(pool) for _ in range(count)], prefix, day)

    store.ingest(take(120, "first", 0), vector="v")
    actions = ["add", *random.permutation(["add", "older", "edit", "move", "delete"] * 3)]
    for step, action in enumerate(actions, 1):
        stored = rows(
            store, "select id, text, created_at, embedding::real[] from store.documents order by id"
        )
        chosen = [stored[at] for at in random.choice(len(stored), 4, replace=False)]
        if action in ("add", "older"):
            store.ingest(take(15, f"{step}-", 10 * step if action == "add" else 0), vector="v")
        elif action == "delete":
            store.delete(*(row[0] for row in chosen))
        else:
            edits = (
                {
                    "id": id_,
                    "text": text,
                    "created_at": day,
                    "customer": step % 3,
                    "v": next(pool) if action == "edit" else v,
                }
                for id_, text, day, v in chosen
            )
            store.ingest(edits, vector="v")
        pairs, members = brute_force(store, 0.93, **limits)
        assert {(keeper, member) for member, keeper in groups(store).items()} <= set(pairs), (
            "a stale row"
        )
        assert not rows(
            store, "select from store.duplicates group by keeper_id having count(*) = 1"
        )
        result = store.find_dupes(0.93, **limits)
        assert groups(store) == members
        if result.compared < result.documents / 2:
            incremental.add(str(action))
        in_order = """select array_agg(seq order by {}) from store.duplicate_rows join store.document_rows using (seq)
                      group by keeper_seq order by 1"""
        assert rows(store, in_order.format("position")) == rows(
            store, in_order.format("created_at, seq")
        )
    assert incremental == set(actions)


def test_lost_sketches_are_computed_again(store, small_units):
    store.ingest(as_rows(np.eye(20)), vector="v")
    store.find_dupes()
    store.sql("truncate store.sketches", write=True)
    store.ingest(as_rows([np.eye(20)[0] + 0.01], "new"), vector="v")
    assert (store.find_dupes().compared, groups(store)) == (1, {"new0": "0"})


def test_changes_during_a_run_leave_no_stale_row(store, monkeypatch):
    store.ingest(as_rows([[1, 0], [1, 0], [0, 1], [0, 1], [-1, 0], [-1, 0]]), vector="v")
    real = find.group

    def slow_group(*arguments):
        grouped = real(*arguments)
        store.delete("0")
        store.ingest([{"id": "3", "text": "point 3", "v": [1, 1]}], vector="v")
        return grouped

    monkeypatch.setattr(find, "group", slow_group)
    store.find_dupes()
    assert sorted(column(store, "select document_id from store.duplicates")) == ["4", "5"]


def test_members_find_each_other_when_their_keeper_goes_during_a_run(store, monkeypatch):
    store.ingest(as_rows([*np.eye(9), np.eye(9)[0], np.eye(9)[0]]), vector="v")
    real = find.group
    with monkeypatch.context() as patch:
        patch.setattr(find, "group", lambda *arguments: (real(*arguments), store.delete("0"))[0])
        store.find_dupes()
    assert (store.find_dupes().compared, groups(store)) == (2, {"10": "9"})


def test_a_change_travels_along_a_chain(store):
    angles = np.radians(np.arange(9) * 15)
    chain = np.zeros((9, 40))
    chain[:, 0], chain[:, 1] = np.cos(angles), np.sin(angles)
    store.ingest(as_rows([*chain, *np.eye(40)[2:]]), vector="v")
    store.find_dupes()
    store.delete("0")
    assert (store.find_dupes().compared, groups(store)) == (
        8,
        {"2": "1", "4": "3", "6": "5", "8": "7"},
    )


def test_a_sketch_goes_with_its_vector(store, small_units):
    store.ingest(as_rows(np.eye(40)), vector="v")
    store.find_dupes()
    (before,) = column(store, "select sum(length(data)) from store.sketches")
    store.delete("3", "35")
    assert column(store, "select sum(length(data)) from store.sketches") == [before * 38 // 40]


def test_four_vectors(store):
    store.ingest(CASES / "four_vectors.jsonl", vector="v")
    assert [(a, b, round(s, 3)) for a, b, s in store.pairs(0.98)] == [("a", "a_copy", 0.999)]
    assert [(m.id, round(m.similarity, 3)) for m in store.neighbours("c")] == [
        ("a_copy", 0.742),
        ("a", 0.707),
        ("b", 0.707),
    ]


def test_groups_do_not_chain(store):
    store.ingest(CASES / "chain.jsonl", vector="v")
    assert len(list(store.pairs(0.95))) == 4
    store.find_dupes(0.95)
    assert groups(store) == {"15": "0", "45": "30"}


def test_many_copies_and_near_copies(store):
    store.ingest(["Disk is full"] * 1200)
    assert [group.size for group in store.find_dupes().groups] == [1200]
    with Store(store.url(), "near") as near:
        near.ingest(as_rows(blob(np.random.default_rng(0), np.ones(64), 150, 0.1)), vector="v")
        assert len(list(near.pairs())) == 11_175


def test_a_dense_clump_is_grouped_without_listing_its_pairs(store, monkeypatch):
    store.ingest(as_rows(blob(np.random.default_rng(0), np.ones(32), 4000, 0.1)), vector="v")
    verified, real = [], documents.Verifier.__call__
    monkeypatch.setattr(
        documents.Verifier,
        "__call__",
        lambda self, a, b: verified.append(len(a)) or real(self, a, b),
    )
    assert [group.size for group in store.find_dupes(limit=1).groups] == [4000]
    assert sum(verified) < 10_000  # of 8 million pairs


def test_only_the_same_words_are_dropped(cli, store):
    store.ingest(CASES / "differences.jsonl")
    found = cli("find-dupes", "--threshold", 0.9, "--format", "json").json
    assert [(row["document_id"], row["keeper_id"], row["difference"]) for row in found] == [
        ("1", "1", "none"), ("2", "1", "numbers"), ("3", "1", "numbers"), ("4", "4", "none"), ("5", "4", "negation"),
    ]  # fmt: skip
    assert "⟦48131⟧" in cli("find-dupes", "--threshold", 0.9).out

    def exported(*options):
        result = cli("export", *options)
        return "".join(json.loads(line)["id"] for line in result.out.splitlines()), result.err

    unique = "select id from store.unique_documents order by 1"
    assert exported("--unique")[0] == "".join(column(store, unique)) == "1245"
    assert exported("--unique", "--where", "id!=2")[0] == "1345"
    kept, message = exported("--one-per-group")
    assert kept == "14"
    assert "threshold 0.9" in message and "1 word-for-word copy," in message
    assert "numbers 1, negation 1" in message
    store.delete("2")
    assert column(store, unique) == ["1", "3", "4", "5"]


def test_against_another_collection(cli, store):
    store.ingest(as_rows([[1, 0], [1, 0], [0, 1]], "test"), vector="v")
    with Store(store.url(), "train") as train, Store(store.url(), "wider") as wider:
        train.ingest(as_rows([[0, 1], [0, 2], [-1, 0]], "train"), vector="v")
        wider.ingest(as_rows([[0, 1, 0]]), vector="v")
    assert (
        cli("find-dupes", "--against", "train", "--format", "csv").out
        == "id_a,id_b,similarity\ntest2,train0,1.0\ntest2,train1,1.0\n"
    )
    with pytest.raises(StoreError, match="different models"):
        list(store.pairs(against="wider"))


@pytest.mark.parametrize("format", ["table", "csv"])
def test_pairs_survive_head(store, format):
    store.ingest(as_rows([[1, 0]] * 600), vector="v")
    script = f'set -o pipefail; "$0" find-dupes --pairs --format {format} --db "$1" | head -3'
    done = subprocess.run(
        ["bash", "-c", script, STORE, store.url()], capture_output=True, text=True
    )
    assert (done.returncode, len(done.stdout.splitlines()), done.stderr) == (0, 3, "")


def test_a_dry_run_changes_nothing(tickets):
    before = groups(tickets), rows(tickets, "select * from store.runs")
    assert tickets.find_dupes(0.85, dry_run=True).duplicates > len(before[0])
    assert (groups(tickets), rows(tickets, "select * from store.runs")) == before


def test_calibrate_counts_what_find_dupes_would(tickets, cli):
    bands = tickets.calibrate()
    for band in bands[::2]:
        assert band.duplicates == tickets.find_dupes(band.threshold, dry_run=True).duplicates
    assert bands[0].examples
    assert all(
        band.threshold <= pair.similarity <= band.up_to for band in bands for pair in band.examples
    )
    assert "At 0.90" in cli("calibrate").out


def test_calibrate_on_labelled_pairs(cli, store, write):
    pairs = [
        ("Where is my parcel?", "Where's my parcel", 1),
        ("Reset my password", "Please reset my password", 1),
        ("Reset my password", "The sky is blue", 0),
    ]
    path = write(
        "pairs.csv",
        "text_a,text_b,label\n" + "".join(f"{a},{b},{label}\n" for a, b, label in pairs),
    )
    result = store.calibrate_labelled(path)
    similarities = [store.compare(a, b)[0][1] for a, b, _ in pairs]
    assert similarities[2] < result.recommended.threshold <= min(similarities[:2])
    assert (result.recommended.precision, result.recommended.recall, result.scores[-1].recall) == (
        1,
        1,
        0,
    )
    assert "Recommended" in cli("calibrate", "--labelled", path).out
    assert (
        "Line 2"
        in cli(
            "calibrate",
            "--labelled",
            write("bad.csv", "text_a,text_b,label\na,b,maybe\n"),
            status=1,
        ).err
    )


def test_unit_vectors_at_the_threshold_are_kept(store):
    """The screen's slack covers rounding: pgvector alone decides."""
    random = np.random.default_rng(0)
    first = unit(random.normal(size=(150, 300)))
    away = random.normal(size=first.shape)
    away = unit(away - (away * first).sum(axis=1, keepdims=True) * first)
    store.ingest(
        as_rows(np.concatenate([first, 0.95 * first + (1 - 0.95**2) ** 0.5 * away])), vector="v"
    )
    pairs, _ = brute_force(store, 0.95)
    assert 20 < len(pairs) < 130
    assert sorted(pair[:2] for pair in store.pairs(0.95)) == pairs


def test_groups_are_found_after_a_new_model_and_further_writes(tickets):
    tickets.reembed("lsa:8")
    for text in ("where is my parcel", "where is my refund"):
        tickets.ingest([text])
    assert tickets.find_dupes().documents == 202
