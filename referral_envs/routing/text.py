"""Texts as vectors: by the user's function, or with no download by latent semantic analysis (Deerwester et al. 1990)."""

import re
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from referral_envs.core.errors import InputError

Embed = Callable[[list[str]], Any]

BUCKETS, DIRECTIONS = 2**13, 32
_MOST_READ, _MOST_FITTED = 4000, 2000  # characters of a text, and texts
_WORD = re.compile(r"[^\W\d\u3040-\u9fff]+|\S")  # digits, signs and Chinese or Japanese characters stand alone


def _buckets(text: str) -> list[int]:
    words = set(_WORD.findall(text[:_MOST_READ].lower()))
    return sorted({zlib.crc32(word.encode(errors="replace")) % BUCKETS for word in words})


def directions(texts: Sequence[str]) -> np.ndarray:
    """Buckets × directions: the main ways in which these texts differ in their words, with rare words counting most."""
    from scipy.linalg import eigh
    from scipy.sparse import csr_array

    rows = [_buckets(text) for text in texts[:: len(texts) // _MOST_FITTED + 1]]
    words, starts = np.array([word for row in rows for word in row], np.int64), np.cumsum([0, *map(len, rows)])
    rarity = np.log((1 + len(rows)) / (1 + np.bincount(words, minlength=BUCKETS))) + 1
    lengths = np.repeat([np.linalg.norm(rarity[row]) for row in rows], np.diff(starts))
    matrix = csr_array((rarity[words] / lengths, words, starts), shape=(len(rows), BUCKETS))
    top = max(len(rows) - DIRECTIONS, 0), len(rows) - 1
    sizes, vectors = eigh((matrix @ matrix.T).toarray(), subset_by_index=top)
    found = (matrix.T @ (vectors[:, sizes > 1e-9] / np.sqrt(sizes[sizes > 1e-9])))[:, ::-1]
    signs = np.sign(found[np.abs(found).argmax(axis=0), np.arange(found.shape[1])])
    return np.ascontiguousarray(found * signs * rarity[:, None], np.float32)


def projected(texts: Sequence[str], directions: np.ndarray) -> np.ndarray:
    """Each text's length, and then a unit vector along the directions."""
    vectors = np.array([directions[_buckets(text)].sum(axis=0, dtype=float) for text in texts])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    return np.column_stack([[len(text) for text in texts], vectors.round(5)])


def embedded(texts: Sequence[str], embed: Embed) -> np.ndarray:
    """What the user's function makes of the texts, checked."""
    given = embed(list(texts))
    try:
        vectors = np.asarray(given.toarray() if hasattr(given, "toarray") else given, np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"embed must return an array of numbers, with a row for each text: {error}") from error
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
        raise InputError(f"embed must return a row for each of {len(texts):,} texts, not the shape {vectors.shape}")
    for row in np.flatnonzero(~np.isfinite(vectors).all(axis=1))[:1]:
        raise InputError(f"embed gave a number that is not finite for the text {texts[row][:60]!r}")
    return vectors
