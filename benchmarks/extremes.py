"""Jobs whose cost could grow faster than their size."""

import json
import random

from benchmarks.bench import STORE, Bench, process, say
from benchmarks.synthetic import parquet


def extremes(bench: Bench) -> None:
    with bench.empty_store():
        process(STORE, "ingest", parquet(bench, 20_000, with_fields=False), "--vector", "v")
        say("cluster --topics 5000 on 20,000 vectors", process(STORE, "cluster", "--topics", 5000))
    words = " ".join(row["text"] for row in bench.rows("banking77_train.csv")).split()
    text, path = (
        " ".join(random.Random(0).choices(words, k=1_100_000))[:5_000_000],
        bench.work / "large.json",
    )
    path.write_text(
        json.dumps([{"text": text, "v": [1, 0]}, {"text": f"Again: {text[9:]}", "v": [1, 0.01]}])
    )
    with bench.empty_store():
        say(
            "run on two 5 MB near-duplicates with supplied vectors",
            process(STORE, "run", path, "--vector", "v"),
        )
        say("Their report", process(STORE, "report", "-o", bench.work / "report.html"))
