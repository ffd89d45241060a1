import inspect
import re
import sys
import typing
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pytest
from helpers import ROOT, column, ticket_rows, topic_of

import store as package
from store import EmptyError, NotFound, Store, options
from store.db import filters
from store.readers.options import IngestOptions


def test_every_method_is_documented_and_types_its_keywords():
    for name, method in inspect.getmembers(Store, inspect.isfunction):
        if not name.startswith("_"):
            rest = [
                p for p in inspect.signature(method).parameters.values() if p.kind is p.VAR_KEYWORD
            ]
            assert method.__doc__ and all(
                typing.get_origin(p.annotation) is typing.Unpack for p in rest
            ), name


def test_each_declared_option_is_used():
    assert options.declared(options.Filters).keys() == filters.CONDITIONS.keys()
    loading = options.declared(options.LoadOptions) | options.declared(options.FollowOptions)
    assert {field.name for field in fields(IngestOptions)} - loading.keys() == {
        "usual_format",
        "usual_encoding",
    }


def test_a_mistyped_keyword_is_refused(tickets):
    for call in (
        lambda: tickets.documents(topics=1),
        lambda: tickets.ingest(["Lamp"], only="true"),
        lambda: tickets.follow("t", prune=True),
    ):
        with pytest.raises(TypeError, match="unexpected keyword"):
            call()


def test_every_result_type_can_be_imported():
    modules = [
        module for name, module in sys.modules.items() if re.fullmatch(r"store.\w+.results", name)
    ]
    own = {
        name
        for module in modules
        for name, kind in inspect.getmembers(module, inspect.isclass)
        if kind.__module__ == module.__name__
    }
    assert len(modules) == len(list(ROOT.glob("store/*/results.py")))
    bases = {
        base.__name__
        for module in modules
        for _, kind in inspect.getmembers(module, inspect.isclass)
        for base in kind.__bases__
    }
    assert own - bases < set(package.__all__)


def test_documents_and_get(tickets):
    first = ticket_rows()[0]
    document = tickets.get(first["id"])
    assert (document.text, document.source, document.metadata["status"]) == (
        first["text"],
        "tickets.csv",
        first["status"],
    )
    assert document.topic_id == topic_of(tickets)[first["id"]]
    assert [d.id for d in tickets.documents(where="status=open", since="2026-11-10")] == [
        row["id"]
        for row in ticket_rows()
        if row["status"] == "open" and row["created_at"] >= "2026-11-10"
    ]
    topic = tickets.topics()[0]
    assert [d.topic for d in tickets.documents(topic=topic.topic_id)] == [topic.label] * topic.size


def test_list_gives_a_page_at_a_time(cli, tickets):
    ids = [row["id"] for row in ticket_rows()]
    assert f"--after {ids[19]}" in cli("list").err
    last = cli("list", "-k", 150, "--after", ids[49], "--format", "json")
    assert [row["id"] for row in last.json] == ids[50:] and not last.err


def test_what_is_not_there_is_not_found(tickets, url):
    with Store(url, "other") as other:
        for missing in (
            lambda: tickets.get("nope"),
            lambda: tickets.topic(2**40),
            lambda: tickets.delete("nope"),
            other.topics,
        ):
            with pytest.raises(NotFound) as caught:
                missing()
            assert caught.value.kind == "not found"
            assert str(caught.value) == f"{caught.value.cause} {caught.value.advice}"
    assert isinstance(caught.value, EmptyError)


def test_many_threads_share_a_few_connections(tickets):
    def work(number):
        tickets.ingest([{"id": f"new{number}", "text": "Lamp"}])
        tickets.find_dupes()
        tickets.delete(f"new{number}")
        return len(tickets.neighbours("T-1001"))

    with ThreadPoolExecutor(30) as pool:
        assert set(pool.map(work, range(30))) == {10}
    own = "select count(*) from pg_stat_activity where datname = current_database() and application_name = 'store'"
    assert column(tickets, own)[0] <= 11  # the pool, and this query's own


def test_a_dropped_collection_leaves_memory(tickets):
    tickets.warm_up()
    context = tickets._context
    held = weakref.ref(context.keep(context.current(), "vectors", None, lambda: np.zeros(3)))
    tickets.drop("default", yes=True)
    assert held() is None
