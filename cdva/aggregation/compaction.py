"""Shorter global descriptors: PCA with L1 and power normalisation (D5.3, 5.3), then product quantisation (5.4)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

POWER = 0.5
CODE_BITS = 8


@dataclass(frozen=True)
class Compaction:
    mean: NDArray[np.float32]
    projection: NDArray[np.float32]  # (length, dimensions), ordered so that each group has a like share of the variance
    power: float = POWER

    @classmethod
    def learn(
        cls, vectors: NDArray[np.float32], dimensions: int, groups: int = 1, power: float = POWER
    ) -> "Compaction":
        mean = vectors.mean(axis=0)
        variances, directions = np.linalg.eigh((vectors - mean).T @ (vectors - mean) / len(vectors))
        order = allocate_eigenvalues(variances[::-1][:dimensions], groups)
        return cls(mean, np.ascontiguousarray(directions[:, ::-1][:, order], np.float32), power)

    def __call__(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        projected = (vectors - self.mean) @ self.projection
        projected /= np.abs(projected).sum(axis=1, keepdims=True) + 1e-12
        return np.asarray(np.sign(projected) * np.abs(projected) ** self.power, np.float32)


def allocate_eigenvalues(variances: NDArray[Any], groups: int) -> NDArray[np.int64]:
    """An order of the falling variances in which equal groups have nearly equal products."""
    members: list[list[int]] = [[] for _ in range(groups)]
    products = np.zeros(groups)
    for index, size in enumerate(np.log(np.maximum(variances, 1e-12) / max(variances[-1], 1e-12))):
        group = int(products.argmin())
        members[group].append(index)
        products[group] = np.inf if len(members[group]) == len(variances) // groups else products[group] + size
    return np.concatenate(members)


def product_quantiser(training: NDArray[np.float32], groups: int) -> Any:
    """An empty faiss index that keeps a byte for each group of a vector, and searches by asymmetric distance."""
    import faiss

    index = faiss.IndexPQ(training.shape[1], groups, CODE_BITS)
    index.train(training)
    return index
