"""Keeps a table of embeddings on the server, updates a row in place, and scores a query.

With a server running:  ./dev run python client/examples/python/nearest.py
"""

import numpy as np

import tensord

rng = np.random.default_rng(0)
embeddings = rng.standard_normal((100_000, 64), np.float32)
query = rng.standard_normal(64, np.float32)

with tensord.connect() as c:
    table = c.put(embeddings)

    # Only the new row travels, and only that row is written.
    c.scatter(table, 0, np.full((1, 64), 123), query[None], out=table)

    scores = c.mv(table, query)
    print("scores by tenth of their range:", c.histc(scores, bins=10).numpy())
    print("nearest row:", scores.numpy().argmax())
