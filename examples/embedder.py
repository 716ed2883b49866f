"""A sentence-transformers model as `embed`, after `pip install sentence-transformers`. Its first use downloads 90 MB.

referral-envs route runs.csv --set text=prompt --set embed=examples/embedder.py:embed
"""

import functools

from sentence_transformers import SentenceTransformer


@functools.cache
def model():
    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")


def embed(texts):
    """384 numbers for each of a list of texts."""
    return model().encode(texts, normalize_embeddings=True, show_progress_bar=False)
