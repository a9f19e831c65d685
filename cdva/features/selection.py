"""Feature selection: which points are likely to be matched, judged before any is described."""

import numpy as np
from numpy.typing import NDArray

from cdva.features.alp import CURVATURE, ELONGATION, RESPONSE, SIGMA, X, Y
from cdva.model import Model

ROOM_ENOUGH = 12.0  # sigmas to the border, beyond which a descriptor lies wholly inside the picture


def attributes(points: NDArray[np.float32], width: int, height: int) -> NDArray[np.float32]:
    """What relevance is judged by, shape (6, n): the five attributes of CDVS, and the room to the border."""
    x, y, sigma = points[:, X], points[:, Y], points[:, SIGMA]
    room = np.minimum(np.minimum(x, width - x), np.minimum(y, height - y)) / sigma
    return np.array([
        np.log(sigma),
        np.log(np.abs(points[:, RESPONSE])),
        np.log(points[:, CURVATURE]),
        points[:, ELONGATION],
        np.hypot(x / width - 0.5, y / height - 0.5),
        np.minimum(room, ROOM_ENOUGH),
    ])  # fmt: skip


def rank_by_curves(
    knots: NDArray[np.float32], values: NDArray[np.float32], points: NDArray[np.float32], width: int, height: int
) -> NDArray[np.int64]:
    curves = zip(attributes(points, width, height), knots, values, strict=True)
    return np.argsort(-np.sum([np.interp(*curve) for curve in curves], axis=0), kind="stable")


class LearnedRelevance:
    """The default selector: the log-odds of surviving a warp, as a sum of one learned curve an attribute."""

    def rank(self, points: NDArray[np.float32], width: int, height: int, model: Model) -> NDArray[np.int64]:
        """Indices of the points, most relevant first."""
        return rank_by_curves(model.relevance_knots, model.relevance_values, points, width, height)


class StrongestResponse:
    """A selector that needs no training: response, with a preference for larger scales."""

    def rank(self, points: NDArray[np.float32], width: int, height: int, model: Model | None) -> NDArray[np.int64]:
        return np.argsort(-np.abs(points[:, RESPONSE]) * points[:, SIGMA] ** 0.7, kind="stable")
