"""Learning which points are worth describing."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from cdva.features.selection import StrongestResponse, attributes
from cdva.training.pairs import features_of, require_examples, true_pairs
from cdva.training.warps import WarpedPair

KNOTS = 10
CANDIDATES, RIVALS = 1000, 200  # features of the photograph that are judged, and of its warp that they must find
NEWTON_STEPS = 8


def untrained_ranking(points: NDArray[np.float32], width: int, height: int) -> NDArray[np.int64]:
    return StrongestResponse().rank(points, width, height, None)


def learn_relevance(pairs: Iterable[WarpedPair]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Knots and values of one curve an attribute, by logistic regression on being matched rightly after a warp."""
    columns, labels = [], []
    for grey, view, matrix in pairs:
        a, b = features_of(grey, untrained_ranking, CANDIDATES), features_of(view, untrained_ranking, RIVALS)
        i, j = true_pairs(a, b, matrix)
        survived = np.zeros(len(a.points), np.float32)
        if len(i):
            survived[i] = (a.vectors[i] @ b.vectors.T).argmax(axis=1) == j
        columns.append(attributes(a.points, grey.shape[1], grey.shape[0]))
        labels.append(survived)
    values, survived = np.concatenate(columns, axis=1), np.concatenate(labels)
    require_examples(int(survived.sum()))
    # Halfway between even spacing and equal shares, so that the sparse ends, where the best points are, get knots too.
    quantiles = np.quantile(values, np.linspace(0.002, 0.998, KNOTS), axis=1)
    knots = (quantiles + np.linspace(quantiles[0], quantiles[-1] + 1e-3, KNOTS)).T / 2
    hats = [
        np.interp(row, at, hat).astype("f4") for row, at in zip(values, knots, strict=True) for hat in np.eye(KNOTS)
    ]
    design, weights = np.array(hats), np.zeros(len(hats))
    for _ in range(NEWTON_STEPS):
        chance = 1 / (1 + np.exp(-weights.astype(np.float32) @ design))
        hessian = (design * (chance * (1 - chance))) @ design.T + np.eye(len(weights))
        weights += np.linalg.solve(hessian, design @ (survived - chance) - weights)
    return knots.astype(np.float32), weights.reshape(knots.shape).astype(np.float32)
