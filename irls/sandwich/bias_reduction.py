"""Clustered HC2 and HC3, also called CR2 and CR3 (Bell and McCaffrey, 2002).

A fit leans toward each cluster's own rows, so their residuals are too small. To make up for that,
the working residuals are multiplied by (I − H)^(−k/2), where k is 1 or 2, and H = ZBZ′ is the
cluster's block of the hat matrix, for the inverse information B. That turns its score s into

    s + Z′·f(H)·ZBs,  where f(λ) = ((1 − λ)^(−k/2) − 1)/λ.

Any Z with Z′Z = the cluster's information gives the same result. HC2 is unbiased if the model's own
variances are right. HC3 is the jackknife that takes one Newton step without each cluster.
"""

from functools import partial
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.matrix.explicit import Explicit, cross_product, is_sparse, join, scale_rows, to_dense
from irls.sandwich.cluster_roots import ClusterRoots, used_columns
from irls.sandwich.clusters import ClusterSums
from irls.sandwich.null_space import TOLERANCE
from irls.threads import in_threads

_MOST_ROWS = 48  # beyond this, Lanczos' method is quicker than finding all the eigenvalues
_MOST_STEPS, _CONVERGED = 200, 1e-11


def adjusted_meat(sums: ClusterSums, roots: ClusterRoots, power: int) -> Floats:
    """Σ over clusters of the square of the adjusted score, where k is the `power`."""
    scores = sums.explicit(roots.places, is_sparse(roots.matrix))
    inverse = roots.whitening @ roots.whitening.T
    width = roots.matrix.size // max(roots.matrix.shape[0], 1) + 1
    # A batch of sparse rows is stored in as many columns as a cluster uses, and squared.
    batches = list(roots.by_size(lambda size: width**2 * size if is_sparse(scores) else width))
    found = in_threads(partial(_changes, roots.matrix, inverse, scores, power), batches)
    clusters = np.concatenate([clusters for clusters, _ in batches])
    changes, scores = join(list(found), axis=0), scores[clusters]
    # With a change d, (s + d)(s + d)′ − ss′ is the symmetric part of (2s + d)d′.
    added = cross_product(scale_rows(2 * scores + changes, roots.multiples[clusters]), changes)
    return np.asarray(sums.gram() + (added + added.T) / 2)


def _gains(leverages: Floats, power: int) -> Floats:
    """f(λ). A direction with λ = 1 is the cluster's alone and has no score, so it is left out."""
    rest = np.sqrt(np.maximum(1 - leverages, TOLERANCE))
    return np.where(1 - leverages > TOLERANCE, 1 / (rest**2 if power == 2 else rest + rest**2), -1)


def _changes(
    matrix: Explicit, inverse: Floats, scores: Explicit, power: int, batch: tuple[Ints, Ints]
) -> Explicit:
    """Z′·f(H)·ZBs for a batch of clusters, which `ClusterRoots.by_size` made."""
    clusters, rows = batch
    count, size = rows.shape
    root, scores = matrix[rows.ravel()], scores[clusters]
    if size > _MOST_ROWS:
        own = (root[size * g : size * (g + 1)] for g in range(count))
        factors = np.array(
            [_by_lanczos(z, inverse, to_dense(scores[[g]])[0], power) for g, z in enumerate(own)]
        )
    else:
        z, times_inverse, local_scores = _stacked(root, count, inverse, scores)
        vectors = np.einsum("gip,gp->gi", times_inverse, local_scores)
        leverages, axes = np.linalg.eigh(times_inverse @ z.swapaxes(1, 2))
        along = _gains(leverages, power) * np.einsum("gij,gi->gj", axes, vectors)
        factors = np.einsum("gij,gj->gi", axes, along)
    if not is_sparse(root):
        return np.einsum("gi,gip->gp", factors, root.reshape(count, size, -1))
    entries: Any = factors.ravel(), np.arange(rows.size), np.arange(count + 1) * size
    return scipy.sparse.csr_array(entries, (count, rows.size)) @ root


def _stacked(
    root: Explicit, count: int, inverse: Floats, scores: Explicit
) -> tuple[Floats, Floats, Floats]:
    """Z, ZB and s as arrays with a first axis for the `count` clusters.

    If Z is sparse, each cluster has only the columns that it uses, and then zeros.
    """
    size, width = root.shape[0] // count, root.shape[1]
    if not is_sparse(root):
        return root.reshape(count, size, width), (root @ inverse).reshape(count, size, -1), scores
    entries = root.tocoo()
    owners, rows = np.divmod(entries.row.astype(np.intp), size)
    pairs, pair_of_entry = np.unique(owners * width + entries.col, return_inverse=True)
    clusters, columns = np.divmod(pairs, width)
    slots = np.arange(len(pairs)) - np.searchsorted(clusters, clusters)
    used = np.zeros((count, slots.max(initial=0) + 1), np.intp)
    z, local_scores = np.zeros((count, size, used.shape[1])), np.zeros(used.shape)
    used[clusters, slots], z[owners, rows, slots[pair_of_entry]] = columns, entries.data
    if len(pairs):
        local_scores[clusters, slots] = scores[clusters, columns]
    return z, z @ inverse[used[:, :, None], used[:, None]], local_scores


def _by_lanczos(root: Explicit, inverse: Floats, score: Floats, power: int) -> Floats:
    """f(H)·v for v = ZBs, from H within the span of v, Hv, H²v, ... (Saad, 1992)."""
    root, columns = used_columns(root)
    inverse = inverse[columns][:, columns]
    vector = root @ (inverse @ score[columns])
    if not (length := np.linalg.norm(vector)):
        return np.asarray(vector)
    basis, diagonal, beside = vector[None] / length, list[float](), list[float]()
    while True:
        vector = root @ (inverse @ (basis[-1] @ root))
        diagonal.append(basis[-1] @ vector)
        leverages, axes = scipy.linalg.eigh_tridiagonal(diagonal, beside)
        shares = axes @ (_gains(leverages, power) * axes[0])
        for _ in range(2):  # the second time takes off the rounding error of the first
            vector -= basis @ vector @ basis
        beside.append(float(np.linalg.norm(vector)))
        if beside[-1] * abs(shares[-1]) < _CONVERGED or len(basis) == _MOST_STEPS:
            return np.asarray(length * shares @ basis)
        basis = np.vstack([basis, vector / beside[-1]])
