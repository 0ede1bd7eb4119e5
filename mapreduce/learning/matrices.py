"""Sparse matrices: keeping each row's largest entries, and short vectors for rows."""

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array, diags_array, vstack

from mapreduce.arrays import slices_within
from tinyrec.ranking.sorting import Floats, Ints, order_by, ranges

_ENTRIES_AT_ONCE = 1 << 18
_SPARE_DIMENSIONS, _ITERATIONS = 8, 3


def marks(rows: Ints, columns: Ints, width: int) -> csr_array:
    """1 in those places, however often each is named."""
    places = rows.astype(np.int32), columns.astype(np.int32)
    matrix = csr_array((np.ones(len(rows), np.float32), places), (rows.max(initial=0) + 1, width))
    matrix.data[:] = 1
    return matrix


def diagonal(values: Floats) -> csr_array:
    return diags_array(values.astype(np.float32), format="csr")


def rows_of_entries(matrix: csr_array) -> Ints:
    return np.arange(matrix.shape[0], dtype=np.int32).repeat(np.diff(matrix.indptr))


def largest(matrix: csr_array, most: int, own_columns: Ints | None = None) -> csr_array:
    """Each row's largest positive entries, in order, less the one in its own column."""
    own = np.full(matrix.shape[0], -1) if own_columns is None else own_columns
    if matrix.nnz <= 2 * _ENTRIES_AT_ONCE:
        return _largest(matrix, most, own)
    blocks = slices_within(np.diff(matrix.indptr), _ENTRIES_AT_ONCE)
    return vstack([_largest(matrix[rows], most, own[rows]) for rows in blocks], format="csr")


def _largest(matrix: csr_array, most: int, own_columns: Ints) -> csr_array:
    row, values = rows_of_entries(matrix), matrix.data.astype(np.float32)
    values[matrix.indices == own_columns[row]] = 0
    np.maximum(values, 0, out=values)
    # The bits of positive floats are in their order, and the lowest ones matter too little to sort.
    order = order_by(row, (np.iinfo(np.int32).max - np.abs(values).view(np.int32)) >> 8)
    lengths = np.bincount(row, values > 0, matrix.shape[0]).astype(np.int32).clip(max=most)
    kept = order[ranges(matrix.indptr[:-1], lengths)]
    bounds = np.append(0, lengths.cumsum()).astype(np.int32)
    return csr_array((values[kept], matrix.indices[kept].astype(np.int32), bounds), matrix.shape)


def in_blocks(left: csr_array, right: csr_array, least_work: int = 1) -> list[slice]:
    """Cut the rows of `left`, so that each block's product with `right` is small."""
    terms = np.diff(right.indptr)[left.indices]
    work = np.bincount(rows_of_entries(left), terms, left.shape[0]).astype(np.int64)
    return slices_within(work.clip(max=right.shape[1]) + least_work, _ENTRIES_AT_ONCE)


def largest_products(left: csr_array, right: csr_array, most: int) -> csr_array:
    """`largest` of a square product, off its diagonal. The whole product is never held."""
    own = np.arange(left.shape[0])
    blocks = [largest(left[rows] @ right, most, own[rows]) for rows in in_blocks(left, right)]
    return vstack(blocks, format="csr")


def shares(matrix: csr_array) -> csr_array:
    """With rows that add up to 1."""
    return diagonal(1 / (matrix.sum(1) + 1e-9)) @ matrix


def short_vectors(matrix: csr_array, dimensions: int) -> Floats:
    """A vector of length 1 or 0 for each row, by a seeded, randomised SVD."""
    vectors = np.zeros((matrix.shape[0], dimensions), np.float32)
    if not matrix.nnz:
        return vectors
    width = min(dimensions + _SPARE_DIMENSIONS, len(vectors))
    basis = np.random.default_rng(0).standard_normal((len(vectors), width), np.float32)
    columns = matrix.T.tocsr()
    parts = [columns[rows] for rows in slices_within(np.full(columns.shape[0], width), 1 << 22)]

    def squared(block: Floats) -> Floats:
        product = np.zeros_like(block, order="C")
        for part in parts:
            product += part.T @ (part @ block)
        return product

    for _ in range(_ITERATIONS - 1):
        basis = linalg.lu(squared(basis), permute_l=True, overwrite_a=True)[0]
    basis = np.ascontiguousarray(linalg.qr(squared(basis), mode="economic", overwrite_a=True)[0])
    strengths, turns = np.linalg.eigh(basis.T @ squared(basis))
    turns = turns[:, -dimensions:] * strengths[-dimensions:].clip(0) ** 0.25
    vectors[:, :width] = basis @ turns
    vectors[np.diff(matrix.indptr) == 0] = 0
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    return vectors
