"""A short vector for each item, from a truncated SVD of who liked it and what it is.

Links between items need people in common. These vectors also join two items whose kin or attributes are alike.
"""

import numpy as np

from tasteflow.data.feedback import approval, informative
from tasteflow.data.histories import Pairs
from tasteflow.data.training import TrainingSet, noise_for
from tasteflow.kernels.arrays import Floats, Ints, frozen, starts_of
from tasteflow.kernels.jit import kernel

LENGTH = 64
_SPARE, _PASSES = 8, 4
_MOST_USERS, _MOST_RATINGS = 100_000, 5_000_000
_ATTRIBUTES = 0.5
"""What a feature counts, where a user counts about 1."""
_UNIT = 127
"""The vectors have this length, and are stored as bytes."""


def embed(data: TrainingSet) -> Ints:
    """By subspace iteration, from a start that each item's ID decides."""
    from scipy.sparse import csr_array, vstack

    heard = np.flatnonzero(informative(data.histories.lengths))
    sample = heard[np.argsort(data.user_hashes[heard], kind="stable")[:_MOST_USERS]]
    users = data.histories.take(np.sort(sample[starts_of(data.histories.lengths[sample])[:-1] < _MOST_RATINGS]))
    sizes = (users.lengths + 1).repeat(users.lengths) * (users.item_counts(data.n_items) + 1)[users.items]
    rows = csr_array((approval(users) / np.sqrt(sizes), users.items, users.starts), (len(users), data.n_items))
    if data.features:
        starts, features, weights = data.features.by_item
        lengths = np.sqrt(np.bincount(features, weights**2))[features]
        by_item = csr_array(
            (_ATTRIBUTES * weights / lengths, features, starts), (data.n_items, data.features.n_features)
        )
        rows = vstack([rows, by_item.T], "csr")
    rows = rows.astype(np.float32)
    columns, vectors = rows.T.tocsr(), noise_for(data.item_hashes, LENGTH + _SPARE, seed=0)
    for _ in range(_PASSES):
        vectors = columns @ (rows @ vectors)
        squares, axes = np.linalg.eigh((vectors.T @ vectors).astype(float))
        strengths = np.where(squares > 1e-6 * squares[-1], squares, np.inf) ** 0.5
        vectors = vectors @ (axes / strengths).astype(np.float32)
    vectors = vectors[:, _SPARE:] * np.sqrt(np.nan_to_num(strengths[_SPARE:], posinf=0), dtype=np.float32)
    vectors *= _UNIT / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-12))
    return np.rint(vectors).astype(np.int8)


def closeness(vectors: Ints, sources: Pairs, inputs: Floats, targets: Ints) -> Floats:
    """The cosine of each row's Σ input · item with its row of `targets`."""
    return _closeness(vectors, sources.starts, sources.items, frozen(inputs), targets)


@kernel
def _closeness(vectors: Ints, starts: Ints, items: Ints, inputs: Floats, targets: Ints) -> Floats:
    cosines, total = np.empty(targets.shape, np.float32), np.empty(LENGTH, np.float32)
    for row in range(len(targets)):
        total[:], squares = 0, np.float32(1e-12)
        for at in range(starts[row], starts[row + 1]):
            own, given = vectors[items[at]], inputs[at]
            for k in range(LENGTH if given else 0):
                total[k] += given * np.float32(own[k])
        for k in range(LENGTH):
            squares += total[k] * total[k]
        scale = np.float32(1) / (np.float32(_UNIT) * np.sqrt(squares))
        for place in range(targets.shape[1]):
            other, product = vectors[targets[row, place]], np.float32(0)
            for k in range(LENGTH):
                product += total[k] * np.float32(other[k])
            cosines[row, place] = product * scale
    return cosines
