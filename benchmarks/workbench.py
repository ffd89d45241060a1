"""How long the workbench's pages take at 100,000 documents."""

import time
from urllib.parse import urlencode

import numpy as np

from benchmarks.bench import Bench, say
from benchmarks.live import reviews, serving


def page_speed(bench: Bench) -> None:
    store = reviews(bench)
    store.draw_map()
    store.likely_duplicates(1)
    topic, document = (
        store.topics()[0].topic_id,
        store.duplicate_groups(1).groups[0].members[0].document_id,
    )
    filters = {"where": "label=10", "from": "2010-01-01"}
    pages = [
        ("/", {}),
        ("/topics", {}),
        ("/topic", {"topic": topic}),
        ("/documents", {}),
        ("/documents", {"order": "typical", "page": 100}),
        ("/documents", {"q": "배우들의 연기가 너무 어색했다"}),
        ("/documents", {"q": "반전"}),
        ("/document", {"id": document}),
        ("/duplicates", {}),
        ("/review", {}),
        ("/tags", {}),
        ("/tag", {"name": "acting"}),
        ("/map", {}),
        ("/map.json", {}),
    ]
    with serving(store) as served:
        for path, own in pages:
            times = []
            for chosen in ({}, filters, {"tag": "acting"}):
                answers = []
                for _ in range(7):
                    # As after a write, so that the server checks what it has kept.
                    store.sql(
                        "update store.collections set version = version + 1 where name = %s",
                        [store.collection],
                        write=True,
                    )
                    time.sleep(0.3)
                    answers.append(served.request(f"{path}?{urlencode(own | chosen)}"))
                assert {status for _, status, _ in answers} == {200}
                times.append(1000 * np.median([seconds for seconds, *_ in answers]))
            say(
                f"{path} {own or ''}",
                "{:.0f} ms; by field and date {:.0f} ms; by tag {:.0f} ms".format(*times),
            )
