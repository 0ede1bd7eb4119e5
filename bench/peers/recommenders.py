"""What a shop could pick instead: `implicit`'s ALS and cosine, and EASE. Each has some settings."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse import csr_matrix

Scores = Callable[[csr_matrix], Any]
"""Takes a row of items for each question, and gives a score for every item."""


def matrix_of(rows: Sequence[Sequence[int]], items: int, fading: float = 1) -> csr_matrix:
    """An item weighs `fading` to the power of how many came after it."""
    weights = [{item: fading**n for n, item in enumerate(row[::-1])} for row in rows]
    bounds = np.cumsum([0, *map(len, weights)])
    columns, values = zip(*(pair for row in weights for pair in row.items()), strict=True)
    return csr_matrix((values, columns, bounds), (len(rows), items), np.float32)


def peers(chosen: csr_matrix) -> Iterator[tuple[str, Scores]]:
    """Each peer under each of its settings, fitted to a row of items for each user or order."""
    from implicit.als import AlternatingLeastSquares
    from implicit.nearest_neighbours import CosineRecommender

    for factors, alpha in (64, 3), (128, 30):
        als = AlternatingLeastSquares(factors, 10, alpha, random_state=0)
        als.fit(chosen, show_progress=False)
        yield "implicit ALS", _als_scores(als)
    for neighbours in 50, 400:
        with warnings.catch_warnings(action="ignore"):  # it converts a matrix of its own
            (cosine := CosineRecommender(neighbours)).fit(chosen.astype(float), show_progress=False)
        yield "implicit cosine", _product_with(cosine.similarity)
    for ridge in 30, 300:
        gram = (chosen.T @ chosen).toarray()
        gram[np.diag_indices(len(gram))] += ridge
        weights = linalg.inv(gram, overwrite_a=True, assume_a="pos")
        weights /= -weights.diagonal()
        np.fill_diagonal(weights, 0)
        yield "EASE", _product_with(np.ascontiguousarray(weights))


def _als_scores(als: Any) -> Scores:
    return lambda given: als.recalculate_user(np.arange(given.shape[0]), given) @ als.item_factors.T


def _product_with(weights: Any) -> Scores:
    if isinstance(weights, np.ndarray):
        return lambda given: given @ weights
    return lambda given: (given @ weights).toarray()
