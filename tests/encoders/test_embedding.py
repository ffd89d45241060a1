import json
import os
import random
import shutil
import socket

import numpy as np
import pytest
from helpers import (
    CASES,
    TICKETS,
    column,
    command,
    groups,
    rows,
    texts_by_id,
    ticket_rows,
    topic_of,
)

from store import Progress, Store, StoreError
from store.db.documents import Writer
from store.encoders import hub
from store.encoders.checkpoint import Weights
from store.encoders.models import DEFAULT_MODEL
from store.encoders.network import Network
from store.encoders.tokens import Tokens
from store.encoders.transformer import TransformerEncoder, _compiled
from store.support.arrays import pack, unit, unpack
from store.support.workers import Threads
from store.text.folding import fold

REFERENCE = json.loads((CASES / "reference_vectors.json").read_text())
SMALL = "sentence-transformers/all-MiniLM-L6-v2"


def encoder(name=DEFAULT_MODEL):
    return TransformerEncoder(str(name), Threads(), Progress())


@pytest.fixture
def model_folder(tmp_path):
    """A model of the test's own, whose settings it may change."""
    original, folder = hub.model_folder(SMALL, Progress()), tmp_path / "model"
    for file in filter(lambda path: path.is_file(), original.rglob("*")):
        copy = folder / file.relative_to(original)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.symlink_to(file) if file.suffix == ".safetensors" else copy.write_bytes(
            file.read_bytes()
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("store.encoders.transformer.cache_home", lambda: tmp_path)
        yield folder


@pytest.mark.parametrize("model", REFERENCE["vectors"])
def test_matches_sentence_transformers(model):
    vectors = encoder(model).encode(REFERENCE["texts"])
    assert (vectors * REFERENCE["vectors"][model]).sum(axis=1).min() >= 0.998


def test_the_integer_graph_is_used_only_where_it_agrees_with_float32(tmp_path):
    model = _compiled(DEFAULT_MODEL, Progress())
    for file in model.graph.parent.glob(f"{model.graph.stem}.*"):
        (tmp_path / file.name).symlink_to(file)
    stem, weights = tmp_path / model.graph.name, Weights(model.folder / "model.safetensors")
    assert Network(model.settings, weights, stem).is_integer
    saved = unpack(stem.with_suffix(".check.npz").read_bytes())
    stem.with_suffix(".check.npz").unlink()
    stem.with_suffix(".check.npz").write_bytes(pack(ids=saved["ids"], exact=-saved["exact"]))
    network, tokens = (
        Network(model.settings, weights, stem),
        Tokens(model.folder / "tokenizer.json", stem),
    )
    assert not network.is_integer
    for ids, expected in zip(
        tokens.encode(REFERENCE["texts"]), REFERENCE["vectors"][DEFAULT_MODEL], strict=True
    ):
        assert (
            unit(network.run(np.array([[tokens.first, *ids, tokens.last]])))[0] @ expected >= 0.9999
        )


def test_a_vector_does_not_depend_on_its_batch():
    texts, model = [row["text"] for row in ticket_rows()], encoder()
    alone = np.concatenate([model.encode([text]) for text in texts[:40]])
    assert np.array_equal(alone, model.encode(texts)[:40])


def test_looking_pieces_up_gives_the_tokens_of_the_whole_vocabulary():
    model, choose = _compiled(DEFAULT_MODEL, Progress()), random.Random(0)
    tokens = Tokens(model.folder / "tokenizer.json", model.graph)
    texts = [
        *REFERENCE["texts"],
        *(row["text"] for row in ticket_rows()),
        "",
        " ",
        "a </s> <mask>",
        "귿쫭 ﬁ①\0",
        "x" * 900,
    ]
    letters = "".join(texts) + "".join(map(chr, range(1, 0x3000, 7)))
    texts += ["".join(choose.choices(letters, k=20)) for _ in range(300)]
    together, alone = tokens.encode(texts), [tokens.encode([text])[0] for text in texts[::5]]
    assert "whole" not in vars(tokens)
    expected = [tokens.whole.encode(text, add_special_tokens=False).ids for text in texts]
    assert together == expected and alone == expected[::5]


def long_text(seed, length):
    """Sentences on one invented subject, so that two seeds share only their grammar."""
    choose = random.Random(seed)
    nouns = choose.sample(
        sorted(
            {w for row in ticket_rows() for w in row["text"].split() if w.isascii() and w.isalpha()}
        ),
        120,
    )
    sentences = (
        "The {} {} was {} by a {} {} in {}.".format(*choose.sample(nouns, 6))
        for _ in range(length // 11)
    )
    return " ".join(sentences)


def test_a_long_text_counts_whole(store):
    opening, first, second = long_text(0, 700), long_text(3, 10_000), long_text(4, 10_000)
    shared = [f"{opening} {long_text(seed, 900)}" for seed in (1, 2)]
    edited = ["Dear all, " + text.replace(" was ", " is ", 5) for text in (shared[0], first)]
    store.ingest(
        {"id": n, "text": text} for n, text in enumerate([*shared, first, second, *edited])
    )
    assert {pair[:2] for pair in store.pairs(0.95)} == {("0", "4"), ("2", "5")}


def test_unknown_tokens_and_blank_texts(store):
    result = store.ingest(CASES / "no_content.jsonl")
    assert (result.added, result.blank) == (3, 2)
    assert column(store, "select id from store.documents where embedding is null order by 1") == [
        "1",
        "2",
    ]
    store.ingest([{"id": "6", "text": "귿"}, {"id": "7", "text": "쫭!"}])
    assert list(store.pairs(0.5)) == []
    assert all(abs(match.similarity) < 0.3 for match in store.neighbours("3"))


FOOTER = " ".join(
    [
        "This email and any files sent with it are confidential and intended solely for the addressee.",
        "If you have received it in error, notify the system manager at once and delete all copies.",
        "Views expressed belong to the author alone and do not represent those of Northwind Holdings.",
        "Although we scan for viruses, Northwind accepts no liability for any damage that results.",
        "Registered in England and Wales. Think of the environment before printing this disclaimer.",
    ]
)
REQUESTS = [
    "Delete my account", "Send me an invoice", "The lamp flickers", "Change the delivery day", "Do you ship abroad",
    "Unlock our login", "Is the sofa washable", "Call back after five", "Gift wrap it please", "Wrong colour received",
]  # fmt: skip


@pytest.mark.parametrize("at_once", [10, 3])
def test_a_footer_makes_no_duplicates_and_no_labels(store, at_once):
    store.ingest({"id": row["id"], "text": row["text"]} for row in ticket_rows()[20:60])
    mails = [{"id": n, "text": f"{request}\n\n{FOOTER}"} for n, request in enumerate(REQUESTS)]
    for start in range(0, 10, at_once):
        store.ingest(mails[start : start + at_once])
    result = store.run()
    assert not any(id_.isdigit() for id_ in groups(store))
    assert not {"northwind", "confidential", "viruses"} & {
        w for t in result.clustering.topics for k in t.keywords for w in k.split()
    }
    assert store.search("delete my account")[0].similarity == pytest.approx(1)
    assert texts_by_id(store)["0"].endswith(FOOTER)


def test_a_cached_model_needs_no_network(monkeypatch):
    encoder()
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.setattr(hub, "_download", None)
    assert encoder().encode(["hello"]).shape == (1, 384)


def test_a_folder_with_its_own_prefixes(store, model_folder):
    (model_folder / "config_sentence_transformers.json").write_text(
        '{"prompts": {"query": "query: ", "document": "passage: "}}'
    )
    prefixed, plain = encoder(model_folder), encoder(SMALL)
    assert np.allclose(prefixed.encode(["a lamp"]), plain.encode(["passage: a lamp"]))
    assert np.allclose(prefixed.encode(["a lamp"], queries=True), plain.encode(["query: a lamp"]))

    store.ingest(["a lamp"], model=str(model_folder))
    (model_folder / "config_sentence_transformers.json").write_text("{}")
    store.close()
    with Store(store.url()) as later, pytest.raises(StoreError, match="not those that embedded"):
        later.search("lamp")


def test_another_architecture_is_refused_by_name(store, model_folder):
    (model_folder / "config.json").write_text('{"model_type": "mpnet"}')
    with pytest.raises(StoreError, match="architecture 'mpnet'"):
        store.ingest(["a lamp"], model=str(model_folder))
    assert store.status().collections == []


def test_a_collection_never_mixes_models(tickets):
    for options in ({"model": "lsa"}, {"vector": "v"}, {"no_clean": True}, {"strip": "x"}):
        with pytest.raises(StoreError, match="reembed"):
            tickets.ingest([{"text": "new", "v": [1, 0]}], **options)


def test_lsa_says_when_it_knows_no_word(cli, store, write):
    store.ingest(ticket_rows(), model="lsa:16")
    with Store(store.url()) as later:
        assert "refund" in later.search("refund")[0].text.lower()
    assert "reembed" in cli("ingest", write("more.txt", "zyzzyva quokka\n")).out
    assert rows(store, "select embedding from store.documents where text like 'zyz%%'") == [(None,)]
    assert store.reembed("lsa:200").without_vector == 0


def test_model2vec(store, tmp_path):
    from model2vec import StaticModel
    from tokenizers import Tokenizer

    from store.encoders.checkpoint import Weights

    original = hub.model_folder(SMALL, Progress())
    table = Weights(original / "model.safetensors").get("embeddings.word_embeddings.weight")
    StaticModel(table, Tokenizer.from_file(str(original / "tokenizer.json"))).save_pretrained(
        tmp_path / "static"
    )
    opening = "the same opening " * 300
    store.ingest(
        [
            "refund my money",
            "the app crashes",
            "🫠",
            opening + "lamp " * 900,
            opening + "password " * 900,
        ],
        model=f"model2vec:{tmp_path / 'static'}",
    )
    assert store.search("refund")[0].text == "refund my money"
    assert list(store.pairs(0.95)) == []


def test_reembed_resumes_and_switches_at_once(tickets, monkeypatch):
    before, widths = (
        topic_of(tickets),
        "select distinct vector_dims(embedding) from store.documents",
    )
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Writer, "switch_model", lambda *arguments: 1 / 0)
        tickets.reembed("lsa:24")
    assert column(tickets, widths) == [384]
    assert len(tickets.search("refund", 300)) == 200
    assert len(rows(tickets, "select * from store.duplicates_of('default', 'T-1001', 0.1)")) == 199

    assert tickets.reembed("lsa:24").embedded == 0
    assert column(tickets, "select distinct vector_dims(embedding) from store.vectors") == [24]
    after = topic_of(tickets)
    assert after == {id_: before[id_] for id_ in after}
    assert groups(tickets) == {}


def test_reembed_with_new_rules_embeds_only_what_changes(store):
    store.ingest(["[Spam?] Lamp broken", "Lamp broken", "New address"])
    assert store.reembed(strip=[r"\[Spam\?\]"]).embedded == 0
    assert store.find_dupes(1).duplicates == 1


def test_e5_gets_the_prefix_that_its_card_requires(store):
    name = "intfloat/e5-small-v2"
    store.ingest(["a broken lamp"], model=name)
    (stored,) = column(store, "select embedding::real[] from store.documents")
    assert np.allclose(stored, encoder(name).encode(["query: a broken lamp"])[0], atol=1e-6)
    assert store.reembed(query_prefix="find: ").embedded == 0
    assert store.search("a broken lamp")[0].similarity < 0.999
    assert store.reembed(document_prefix="find: ").embedded == 1
    assert store.search("a broken lamp")[0].similarity == pytest.approx(1)


@pytest.fixture
def own_caches(tmp_path):
    return {"HF_HOME": str(tmp_path / "hub"), "STORE_CACHE": str(tmp_path / "cache")}


def test_a_model_that_cannot_run_is_refused_before_its_weights_come(url, tmp_path, own_caches):
    name = "sentence-transformers/all-mpnet-base-v2"
    error = command("ingest", TICKETS, "--model", name, "--db", url, status=1, **own_caches).err
    assert f"--model sentence-transformers:{name}" in error
    assert (
        sum(file.stat().st_size for file in (tmp_path / "hub").rglob("*") if file.is_file())
        < 100_000
    )


def test_a_cache_that_lost_a_file_is_completed_from_the_pinned_revision(monkeypatch, tmp_path):
    whole, copy = (
        hub.model_folder(DEFAULT_MODEL, Progress()),
        tmp_path / "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    )
    asked, is_online = [], True

    def download(name, revision, patterns):
        asked.append(revision)
        if is_online:
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(whole, copy, copy_function=os.symlink)
        return copy

    monkeypatch.setattr(hub, "cache_home", lambda: tmp_path)
    monkeypatch.setattr(hub, "_download", download)
    for _ in range(2):
        (hub.model_folder(DEFAULT_MODEL, Progress()) / "modules.json").unlink()
    assert asked == [whole.name] * 2
    is_online = False
    for name in (DEFAULT_MODEL, copy):
        with pytest.raises(StoreError, match=r"modules\.json is missing"):
            encoder(name)


class Letters:
    def __init__(self, letters):
        self.letters = letters

    def encode(self, texts):
        return [[text.count(letter) for letter in self.letters] for text in texts]


def test_a_callers_own_encoder(store, url):
    with Store(url, encoder=Letters("aeo")) as own:
        assert own.ingest(["banana", "eleven", "lynx"]).without_vector == 1
        assert own.search("papaya")[0].text == "banana"
    with pytest.raises(StoreError, match="encoder that was passed"):
        store.search("papaya")
    with (
        Store(url, encoder=Letters("xqm")) as other,
        pytest.raises(StoreError, match="another model"),
    ):
        other.search("papaya")


@pytest.mark.torch
@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-mpnet-base-v2",
        "ibm-granite/granite-embedding-97m-multilingual-r2",
    ],
)
def test_any_model_gives_the_librarys_own_vectors(store, name):
    from sentence_transformers import SentenceTransformer

    texts = [fold(row["text"]).lower() for row in ticket_rows()[:30]]
    opening = long_text(0, 2100)
    long = [f"{opening} {long_text(seed, 2100)}" for seed in (1, 2)]
    store.ingest(
        ({"id": n, "text": text} for n, text in enumerate(texts + long)),
        model=f"sentence-transformers:{name}",
        no_clean=True,
    )
    stored = np.array(
        column(store, "select embedding::real[] from store.documents order by id::int")
    )
    expected = unit(SentenceTransformer(name).encode(texts))
    assert (stored[:30] * expected).sum(axis=1).min() >= 0.999
    assert stored[30] @ stored[31] < 0.99  # the library alone would read only their shared opening
    assert store.search(texts[3])[0].id == "3"
