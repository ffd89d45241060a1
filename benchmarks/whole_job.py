"""From an empty store to duplicates, topics and a first search, beside the script that would do the same."""

import time

import numpy as np
import psycopg

from benchmarks.bench import DEBIAN, STORE, Bench, documents, forget_topics, median, process, say
from benchmarks.ingest import copy_into_plain_table
from store import Progress
from store.encoders import hub

_QUERY = "library for parsing JSON"


def against_a_script(bench: Bench) -> None:
    steps = {"ingest": [bench.data / DEBIAN], "find-dupes": [], "cluster": [], "search": [_QUERY]}
    with bench.empty_store() as store:
        ours = {
            command: process(STORE, command, *arguments) for command, arguments in steps.items()
        }
        for command, cost in ours.items():
            say(f"store {command}", cost)
        say(
            "The same ingest again",
            median([process(STORE, "ingest", bench.data / DEBIAN) for _ in range(3)]),
        )
        runs = [(process(STORE, "search", _QUERY), process(STORE, "status")) for _ in range(7)]
        search, status = (median(list(costs)) for costs in zip(*runs, strict=True))
        say(
            "A one-off search",
            f"{search}, {search.seconds / status.seconds:.2f}× status ({status})",
        )
        _, texts, stored = documents(store)
        forget_topics(store)
        hub.model_folder(hub.DEFAULT_LANGUAGE_MODEL, Progress())
        named = process(STORE, "cluster", "--namer", "local")
        ((written, count),) = store.sql(
            "select count(*) filter (where is_written), count(*) from store.topic_rows"
        ).rows
        say("store cluster with written names", f"{named}; {written} of {count} topics got one")

    # These trials also let the peers compile and cache their code.
    fastest = {
        "embed": bench.fastest("embed", np.empty(0), texts[::10]),
        **{name: bench.fastest(name, stored, texts) for name in ("semhash", "bertopic")},
    }
    say("The script's forms", {name: own["form"] for name, own in fastest.items()})
    # One process, so that it pays for its imports once.
    forms = {name: own["options"] for name, own in fastest.items()}
    script = bench.peer("whole_job", np.empty(0), [_QUERY, *texts], forms)
    embedded = np.load(bench.work / "embedded.npy")
    theirs = script["steps"]
    with bench.empty_store() as store, psycopg.connect(store.url()) as connection:
        started = time.perf_counter()
        copy_into_plain_table(connection, texts, embedded[1:])
        theirs["COPY"], started = time.perf_counter() - started, time.perf_counter()
        # At this size a scan is far quicker than building an index, and store builds none either.
        connection.execute(
            "select text from plain order by embedding <=> %s::vector limit 10",
            [str(embedded[0].tolist())],
        )
        theirs["a search"] = time.perf_counter() - started
    for step, seconds in theirs.items():
        say(f"The script: {step}", f"{seconds:.1f} s")
    loading = theirs["sentence-transformers"] + theirs["COPY"]
    say(
        "Embedding and COPY",
        f"{loading:.1f} s, {loading / ours['ingest'].seconds:.2f}× store ingest",
    )
    total, own = sum(theirs.values()), sum(cost.seconds for cost in ours.values())
    say(
        "The whole job",
        f"{own:.0f} s; the script {total:.0f} s, {total / own:.1f}×, {script['process'].megabytes:.0f} MB",
    )
