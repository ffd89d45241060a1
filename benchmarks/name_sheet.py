"""Makes a blind sheet on which a judge grades the names of topics and themes, and counts the grades.

    python benchmarks/name_sheet.py sample DATA_FOLDER NEW.json   # and with another release: OLD.json
    python benchmarks/name_sheet.py sheet NEW.json OLD.json > SHEET.txt
    python benchmarks/name_sheet.py count NEW.json OLD.json < GRADES.txt

It uses only the public API, so that it also runs with an earlier release. GRADES.txt has a block's
number and its grade on each line.
"""

import csv
import gzip
import json
import random
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from store import Store

# Each pile's language, and how many of its rows are sampled, if not all.
PILES = {
    "airline_tweets.csv": ("English", None),
    "broker_app_reviews.csv": ("English", None),
    "hadoop_jira_export.csv": ("English", None),
    "banking77_test.csv": ("English", None),
    "debian_descriptions.csv.gz": ("English", 4000),
    "fitness_app_reviews_ko.csv": ("Korean", None),
    "ynat_ko_4000.csv": ("Korean", None),
    "nsmc_ko_reviews.csv.gz": ("Korean", 2000),
}
RUBRIC = """You are a demanding head of support. Each block has ten random members of a group, and its name.
2: you would show the name unedited. It reads like a heading that a person wrote, is true of most of the ten,
   and says what they are about.
1: it is true, but you would edit it: a fragment, a bare or clumsy word, a list, or too vague.
0: it is misleading: false of most of the ten, or in the wrong tone.
"""


def sample(data: Path, output: Path) -> None:
    """Of each pile: the ten largest topics, ten others, and up to eight themes that have several topics."""
    chance, blocks = random.Random(3), []
    for file, (language, count) in PILES.items():
        with Store(collection=f"names_{file.partition('.')[0]}") as store:
            if count:
                with gzip.open(data / file, "rt", newline="") as text:
                    store.ingest(random.Random(0).sample(list(csv.DictReader(text)), count))
            else:
                store.ingest(data / file)
            while store.cluster().ran:  # a run names topics for a minute at most
                pass
            topics, texts = sorted(store.topics(), key=lambda topic: -topic.size), defaultdict(list)
            for document in store.documents():
                texts[document.topic_id].append(" ".join(document.text.split())[:220])
        judged = topics[:10] + chance.sample(topics[10:], min(10, len(topics[10:])))
        groups = [("topics", topic.label, texts[topic.topic_id]) for topic in judged]
        themes = [
            name
            for name, topics_in_it in Counter(topic.theme for topic in topics).items()
            if topics_in_it > 1
        ]
        groups += [
            (
                "themes",
                name,
                [text for topic in topics if topic.theme == name for text in texts[topic.topic_id]],
            )
            for name in chance.sample(themes, min(8, len(themes)))
        ]
        blocks += [
            {
                "pile": file,
                "kind": f"{language} {kind}",
                "name": name,
                "members": chance.sample(members, min(10, len(members))),
            }
            for kind, name, members in groups
        ]
    output.write_text(json.dumps(blocks, ensure_ascii=False, indent=1))


def shuffled(files: list[str]) -> list[dict[str, Any]]:
    blocks = [
        block | {"from": file} for file in files for block in json.loads(Path(file).read_text())
    ]
    random.Random(2).shuffle(blocks)
    return blocks


def sheet(files: list[str]) -> None:
    print(RUBRIC)
    for number, block in enumerate(shuffled(files)):
        # Every name gets a capital, which would otherwise show where it came from.
        name = block["name"][:1].upper() + block["name"][1:]
        print(
            f"## {number}",
            *(f"- {text}" for text in block["members"]),
            f"Name: {name}",
            "",
            sep="\n",
        )


def count(files: list[str]) -> None:
    blocks, grades = shuffled(files), defaultdict(list)
    for line in sys.stdin:
        number, grade = map(int, line.split())
        block = blocks[number]
        grades[block["kind"], "", block["from"]].append(grade)
        if block["kind"].endswith("topics"):
            grades[block["kind"], block["pile"], block["from"]].append(grade)
    for key, given in sorted(grades.items()):
        print(*key, f"{given.count(2)} graded 2 and {given.count(0)} graded 0, of {len(given)}")


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    if command == "sample":
        sample(*map(Path, arguments))
    else:
        {"sheet": sheet, "count": count}[command](arguments)
