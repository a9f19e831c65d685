import cv2
import numpy as np
import pytest

from bitstream import FEATURE, tsqc
from cdva.aggregation.rvdw import RvdW, binarise
from cdva.features.alp import RESPONSE, SIGMA, Alp, X, Y
from cdva.features.scale_space import build_scale_space
from cdva.features.selection import LearnedRelevance
from cdva.features.sift import MIRROR
from cdva.model import load_model
from cdva.training.pairs import features_of, true_pairs
from cdva.training.warps import warp


def relevance(points, width, height):
    return LearnedRelevance().rank(points, width, height, load_model())


@pytest.mark.parametrize("sigma", [2.2, 3.0, 3.6, 5.0, 9.0, 14.0])
@pytest.mark.parametrize("contrast", [100, -100])
def test_alp_finds_a_gaussian_blob_once_with_its_place_size_and_strength(sigma, contrast):
    y, x = np.indices((200, 240))
    picture = 128 + contrast * np.exp(-((x - 121.3) ** 2 + (y - 96.6) ** 2) / (2 * sigma**2))
    points = Alp().detect(build_scale_space(np.rint(picture).astype(np.uint8)))
    (blob,) = points[np.abs(points[:, RESPONSE]) > 25]
    assert np.hypot(blob[X] - 121.3, blob[Y] - 96.6) < 0.1 * sigma
    assert blob[SIGMA] == pytest.approx(sigma, rel=0.12)
    assert blob[RESPONSE] == pytest.approx(-contrast / 2, rel=0.12)  # the normalised Laplacian at a blob's own scale


@pytest.mark.parametrize("shape", [(1, 1), (5, 700), (20, 20), (300, 300)])
def test_flat_pictures_and_straight_edges_have_no_points(shape):
    picture = np.zeros(shape, np.uint8)
    picture[:, shape[1] // 2 :] = 200
    assert len(features_of(picture, relevance, 300).points) == 0


def test_descriptors_find_their_match_after_a_turn_and_a_zoom(grey):
    matrix = cv2.getRotationMatrix2D((320, 180), 37, 0.8)
    a, b = features_of(grey, relevance, 300), features_of(cv2.warpAffine(grey, matrix, (640, 360)), relevance, 300)
    i, j = true_pairs(a, b, matrix)
    assert len(i) > 100
    assert np.mean((a.vectors[i] @ b.vectors.T).argmax(axis=1) == j) > 0.85
    assert np.allclose(np.linalg.norm(a.vectors, axis=1), 1, atol=1e-4)


def test_mirroring_permutes_sift_and_negates_the_odd_half_of_the_code(grey):
    grey = grey[:353, :609]  # every octave then has a pixel in the middle
    a, b = features_of(grey, relevance, 100), features_of(grey[:, ::-1].copy(), relevance, 150)
    assert np.median((a.vectors[:, MIRROR] @ b.vectors.T).max(axis=1)) > 0.999
    plain, mirrored = np.zeros(100, FEATURE), np.zeros(100, FEATURE)
    tsqc.quantise(a.vectors, 64, plain)
    tsqc.quantise(a.vectors[:, MIRROR], 64, mirrored)
    assert np.array_equal(tsqc.ternary_values(mirrored), tsqc.ternary_values(plain) * np.repeat([1, -1], 32))
    assert np.allclose(np.bincount(tsqc.ternary_values(plain).ravel() + 1) / 6400, 1 / 3, atol=0.06)


def test_the_points_ranked_first_survive_warps_best(grey):
    rng, described, survived = np.random.default_rng(3), features_of(grey, relevance, 600), np.zeros(600)
    for _ in range(8):
        view, matrix = warp(grey, rng)
        survived[true_pairs(described, features_of(view, relevance, 200), matrix)[0]] += 1
    assert survived[:150].sum() > 3 * survived[450:].sum()


def test_rvdw_is_the_formula_of_the_paper(grey):
    model, vectors = load_model(), features_of(grey, relevance, 60).vectors
    expected = np.zeros_like(model.centres)
    for x in (vectors - model.mean) @ model.projection:
        residuals = [min(x - centre, x * model.parity - centre, key=np.linalg.norm) for centre in model.centres]
        for weight, j in zip(model.rank_weights, np.argsort(np.linalg.norm(residuals, axis=1)), strict=False):
            weighted = weight * residuals[j] / np.abs(residuals[j]).sum()
            expected[j] += model.whitening[j].T @ (weighted - model.residual_means[j])
    assert np.allclose(RvdW().aggregate(vectors, model), expected, atol=1e-3)
    assert np.allclose(RvdW().aggregate(vectors[:, MIRROR], model), expected, atol=1e-3)


def test_binary_rvdw_keeps_the_strongest_clusters_and_their_first_bits():
    rows = np.zeros((4, 32), np.float32)
    rows[0, [0, 9]], rows[1, 3], rows[3, [1, 2]] = 5, 0.1, (4, -4)
    code = binarise(rows, clusters=2, bits=8)
    assert (code.present.tolist(), code.bits.tolist()) == ([True, False, False, True], [1, 0, 0, 2])
    assert binarise(rows, clusters=4, bits=32).present.tolist() == [True, True, False, True]
