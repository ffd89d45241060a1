"""python -m benchmarks DATA_FOLDER [NAME...]"""

import argparse
import os
import sys
from pathlib import Path

from benchmarks import (
    analysis,
    duplicates,
    extremes,
    faults,
    ingest,
    live,
    live_faults,
    passages,
    raw_piles,
    scale,
    search,
    sweep,
    teaching,
    topics,
    weekly,
    whole_job,
)
from benchmarks.bench import Bench

BENCHMARKS = {
    "whole-job": whole_job.against_a_script,
    "long-texts": ingest.long_texts,
    "duplicates": duplicates.against_peers,
    "training-set": duplicates.training_set,
    "alerts": duplicates.dense_alerts,
    "topic-quality": topics.quality,
    "topic-peers": topics.quality_of_peers,
    "problems": raw_piles.problems,
    "replay": raw_piles.replay,
    "topic-stability": topics.stability,
    "topic-speed": topics.speed,
    "search": search.recall,
    "passage-length": passages.passage_lengths,
    "passages": passages.search_long_documents,
    "cleaning": passages.cleaning,
    "classification": analysis.classification,
    "classify-speed": analysis.classify_speed,
    "tags": teaching.tags,
    "relevance": weekly.relevance,
    "spikes": weekly.alerts,
    "tag-speed": teaching.answer_speed,
    "likely": teaching.likely,
    "likely-growth": teaching.likely_growth,
    "outliers": analysis.outliers,
    "extremes": extremes.extremes,
    "load": scale.load,
    "incremental": scale.incremental,
    "million": scale.million,
    "hnsw": scale.hnsw,
    "lag": live.lag,
    "comparison": live.comparison,
    "idle": live.idle_worker,
    "check": live.check_speed,
    "check-originals": live.check_originals,
    "sql-search": live.sql_search,
    "sweep": sweep.sweep,
    "faults": faults.kill_at_random,
    "live-faults": live_faults.kill_under_writers,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs the named benchmarks, or all.")
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("names", nargs="*", help=", ".join(BENCHMARKS))
    parser.add_argument("--work", type=Path, default=Path(".benchmarks"), help="kept between runs")
    parser.add_argument("--peers", default=sys.executable, help="a Python that has the peers")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"unknown benchmark: {', '.join(unknown)}")
    os.environ.pop("STORE_DATABASE_URL", None)
    os.environ["STORE_NAMER"] = "none"  # the peers write no names either; `problems` times them
    os.environ["STORE_HOME"] = str(arguments.work.resolve() / "home")
    arguments.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments.data.resolve(), arguments.work.resolve(), arguments.peers)
    for name in arguments.names or BENCHMARKS:
        print(f"\n== {name}", flush=True)
        BENCHMARKS[name](bench)


main()
