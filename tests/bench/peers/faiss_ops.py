"""Search in FAISS's exact index."""

import faiss
import numpy as np

from .idioms import Ops

OPS = Ops()

load = unload = np.asarray


@OPS
def search(x, queries, k=10, metric="dot"):
    if metric == "cosine":
        return
    index = (faiss.IndexFlatL2 if metric == "l2" else faiss.IndexFlatIP)(x.shape[1])
    index.add(x)
    shape = (*queries.shape[:-1], k)

    def by_threshold(blas_from: int):
        faiss.cvar.distance_compute_blas_threshold = blas_from
        return [part.reshape(shape) for part in index.search(np.atleast_2d(queries), k)]

    yield "flat", lambda: by_threshold(2**31 - 1)
    yield "flat, BLAS", lambda: by_threshold(0)
