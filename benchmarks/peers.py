"""The peers. Runs in their own environment, without store. `forms` has the options of each."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

MODEL = "ibm-granite/granite-embedding-107m-multilingual"
THRESHOLD = 0.95
Result = dict[str, Any]
work, forms = Path(sys.argv[2]), json.loads(sys.argv[3])


def timed(action: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return action(), time.perf_counter() - started


def faiss_flat(vectors: Any, texts: list[str], queries: int | None = None) -> Result:
    import faiss

    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    asked = vectors[:queries]
    (_, _, found), seconds = timed(lambda: index.range_search(asked, THRESHOLD))
    return {"seconds": seconds * len(vectors) / len(asked), "pairs": (len(found) - len(asked)) // 2}


def faiss_sampled(vectors: Any, texts: list[str]) -> Result:
    return faiss_flat(vectors, texts, queries=2048)


def semhash(vectors: Any, texts: list[str]) -> Result:
    from semhash import SemHash

    rows = {text: row for row, text in enumerate(texts)}

    class Known:
        def encode(self, inputs: list[str], **_: Any) -> Any:
            return vectors[[rows[text] for text in inputs]]

    build = partial(SemHash.from_records, texts, model=Known(), **forms.get("semhash", {}))
    result, seconds = timed(lambda: build().self_deduplicate(threshold=THRESHOLD))
    return {"seconds": seconds, "kept": [rows[text] for text in result.selected]}


def semhash_leaks(vectors: Any, texts: list[str]) -> Result:
    """The first `test` texts are the test set. With `embeds`, SemHash also embeds."""
    from semhash import SemHash

    options = dict(forms["semhash_leaks"])
    count, rows = options.pop("test"), {text: row for row, text in enumerate(texts)}

    class Known:
        def encode(self, inputs: list[str], **_: Any) -> Any:
            return vectors[[rows[text] for text in inputs]]

    def clean() -> Any:
        model: Any = Known()
        if options.pop("embeds", False):
            from sentence_transformers import SentenceTransformer

            model = SentenceTransformer(MODEL)
            model.encode = partial(model.encode, batch_size=128)
        index = SemHash.from_records(texts[:count], model=model, **options)
        return index.deduplicate(texts[count:], threshold=THRESHOLD)

    result, seconds = timed(clean)
    return {"seconds": seconds, "kept": result.selected}


def bertopic(vectors: Any, texts: list[str]) -> Result:
    from bertopic import BERTopic

    np.random.seed(0)
    model = BERTopic(language="multilingual", **forms.get("bertopic", {}))
    (topics, _), seconds = timed(lambda: model.fit_transform(texts, vectors))
    return {"seconds": seconds, "topics": list(map(int, topics))}


def evoc(vectors: Any, texts: list[str]) -> Result:
    from evoc import EVoC

    topics, seconds = timed(lambda: EVoC(**forms.get("evoc", {})).fit_predict(vectors))
    return {"seconds": seconds, "topics": topics.tolist()}


def embed(vectors: Any, texts: list[str]) -> Result:
    from sentence_transformers import SentenceTransformer

    options = dict(forms.get("embed", {}))
    model = SentenceTransformer(
        MODEL,
        backend=options.pop("backend", "torch"),
        model_kwargs=options.pop("model_kwargs", None),
    )
    embedded, seconds = timed(lambda: model.encode(texts, normalize_embeddings=True, **options))
    np.save(work / "embedded.npy", embedded)
    return {"seconds": seconds}


def whole_job(vectors: Any, texts: list[str]) -> Result:
    """The first text is the query. Each step's time includes its imports."""
    steps = {"sentence-transformers": timed(lambda: embed(vectors, texts))[1]}
    embedded = np.load(work / "embedded.npy")[1:]
    steps["SemHash"] = timed(lambda: semhash(embedded, texts[1:]))[1]
    steps["BERTopic"] = timed(lambda: bertopic(embedded, texts[1:]))[1]
    return {"steps": steps}


if __name__ == "__main__":
    inputs = np.load(work / "vectors.npy"), json.loads((work / "texts.json").read_text())
    (work / "result.json").write_text(json.dumps(globals()[sys.argv[1]](*inputs)))
