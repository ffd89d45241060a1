"""A million synthetic rows, whose vectors have the cluster structure of real ones."""

from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetWriter
from sklearn.cluster import KMeans

from benchmarks.bench import DEBIAN, Bench, documents
from store.support.arrays import Array, positions_by_value, spans, unit
from store.support.files import replacing

_CLUSTERS = 200
_PLANTED_SHARE = 0.05


@cache
def synthetic(bench: Bench) -> tuple[Array, list[str]]:
    """A million vectors, each with a real text from its cluster.

    Each of 200 k-means clusters of the Debian vectors becomes a Gaussian with that cluster's size,
    mean and covariance. One row in twenty is then replaced by a neighbour of an earlier row, at a
    similarity between 0.93 and 1.
    """
    _, texts, real = documents(bench.collection(DEBIAN))
    random = np.random.default_rng(0)
    models, kept = random.integers(len(real), size=1_000_000), bench.work / "synthetic.npy"
    if kept.exists():
        return np.load(kept, mmap_mode="r"), [texts[at] for at in models]
    clusters = KMeans(_CLUSTERS, n_init=1, max_iter=20, random_state=0).fit_predict(real)
    made = np.empty((len(models), real.shape[1]), np.float32)
    for cluster, rows in positions_by_value(clusters[models]).items():
        members = real[clusters == cluster]
        _, spread, axes = np.linalg.svd(members - members.mean(axis=0), full_matrices=False)
        noise = (
            random.standard_normal((len(rows), len(spread)), np.float32)
            * spread
            / len(members) ** 0.5
        )
        made[rows] = unit(members.mean(axis=0) + noise @ axes)
    copies = 1 + np.flatnonzero(random.random(len(made) - 1) < _PLANTED_SHARE)
    originals = made[random.integers(copies)]
    away = made[copies] - np.einsum("ij,ij->i", made[copies], originals)[:, None] * originals
    cosines = random.uniform(0.93, 1, (len(copies), 1))
    made[copies] = cosines * originals + np.sqrt(1 - cosines**2) * unit(away)
    with replacing(kept) as partial, partial.open("wb") as file:
        np.save(file, made)
    return made, [texts[at] for at in models]


def _day(rows: Array) -> Array:
    return rows * 7919 % 1096


def age(rows: Array) -> Array:
    """Sorts rows as duplicate groups do: by date, then in the order of loading."""
    return _day(rows) * 1_000_000 + rows


def table(bench: Bench, rows: Array, *, with_fields: bool) -> pa.Table:
    """The fields are a date within three years, and three keys of 10, 100 and 10,000 values."""
    made, texts = synthetic(bench)
    embedded = pa.FixedSizeListArray.from_arrays(made[rows].ravel(), made.shape[1])
    columns = {"id": rows, "text": [texts[row] for row in rows], "v": embedded}
    if with_fields:
        days = _day(rows).astype("timedelta64[D]")
        columns |= {"created_at": np.datetime64("2024-01-01") + days}
        columns |= {"team": rows % 10, "product": rows % 100, "customer": rows % 10_000}
    return pa.table(columns)


def parquet(bench: Bench, size: int, *, with_fields: bool) -> Path:
    path = bench.work / f"synthetic-{size}{'-fields' * with_fields}.parquet"
    if not path.exists():
        parts = (
            table(bench, np.arange(size)[span], with_fields=with_fields)
            for span in spans(size, 10_000)
        )
        first = next(parts)
        with (
            replacing(path) as partial,
            ParquetWriter(partial, first.schema, use_dictionary=False) as writer,
        ):
            for part in chain([first], parts):
                writer.write_table(part)
    return path
