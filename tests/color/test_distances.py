import itertools

import color_formulas as formulas
import numpy as np
import pytest
from color_formulas import FORMULAS
from numpy.testing import assert_allclose

import napari_sna as sna
from napari_sna.color.distances import KINDS, SCALE_FREE, STATISTICAL
from napari_sna.inputs.image import validate_image
from napari_sna.inputs.noise import estimate_noise

LINEAR_KINDS = [kind for kind in KINDS if kind != "lab"]


def make_color_pairs(channels=3, count=700, seed=0):
    return np.random.default_rng(seed).uniform(1, 255, (2, count, channels))


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=2e-4, atol=2e-6 * np.max(expected))


def test_distance_table_lists_kinds_by_property():
    assert tuple(FORMULAS) == KINDS
    assert SCALE_FREE == ("angle", "same-class", "same-class-exact", "common-mean")
    assert STATISTICAL == ("mahalanobis", "same-class", "same-class-exact", "common-mean")


@pytest.mark.parametrize("kind", KINDS)
def test_distance_matches_formula(kind):
    x, y = make_color_pairs()
    assert_close(sna.distance(x, y, kind, noise=4), FORMULAS[kind](x, y, 4))


@pytest.mark.parametrize("channels", [2, 4, 31, 300])
@pytest.mark.parametrize("kind", LINEAR_KINDS)
def test_distance_supports_signed_channels_with_per_channel_noise(kind, channels):
    x, y = make_color_pairs(channels) - 100
    noise = np.linspace(2, 9, channels)
    scale = noise if kind in STATISTICAL else 1
    assert_close(sna.distance(x, y, kind, noise=noise), FORMULAS[kind](x / scale, y / scale, 1))


@pytest.mark.parametrize("channels", [3, 6])
@pytest.mark.parametrize("kind", LINEAR_KINDS)
def test_ignore_highlights_matches_formula(kind, channels):
    x, y = make_color_pairs(channels)
    expected = FORMULAS[kind](*map(formulas.remove_highlights, (x, y)), 4)
    assert_close(sna.distance(x, y, kind, noise=4, ignore_highlights=True), expected)


def test_same_class_equals_common_mean_with_optimal_mean():
    x, y = make_color_pairs()
    optimal = formulas.compute_common_mean(x, y, 4, optimal=True)
    assert_close(sna.distance(x, y, "same-class", noise=4), optimal)
    assert (sna.distance(x, y, "common-mean", noise=4) > 0.9999 * optimal).all()


def test_same_class_exact_is_accurate_where_probability_underflows():
    x = np.array([100.0, 0])
    y = np.stack([np.full(300, 100), np.geomspace(1e-3, 100, 300)], axis=-1)
    expected = formulas.compute_same_class_exact(x, y, 0.1)
    assert expected.min() < 0.01 < 1e5 < expected.max()
    assert_allclose(sna.distance(x, y, "same-class-exact", noise=0.1), expected, rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_distance_is_symmetric_and_zero_for_equal_colors(kind):
    x, y = make_color_pairs()
    assert_allclose(sna.distance(x, y, kind), sna.distance(y, x, kind), rtol=1e-6)
    assert not sna.distance(x, x, kind).any()


@pytest.mark.parametrize("kind", SCALE_FREE)
def test_scale_free_distance_is_invariant_to_shading(kind):
    x, y = make_color_pairs()
    shading = np.random.default_rng(1).uniform(0.05, 1, (len(x), 1))
    assert sna.distance(x, x * shading, kind, noise=4).max() < 1e-4
    assert np.median(sna.distance(x, y, kind, noise=4)) > 0.1


@pytest.mark.parametrize("white", [(1, 1, 1), (255, 190, 120)])
@pytest.mark.parametrize("kind", LINEAR_KINDS)
def test_ignore_highlights_is_invariant_to_highlights(kind, white):
    x, y = make_color_pairs()
    highlight = np.random.default_rng(1).uniform(0, 200, (len(x), 1)) * white / max(white)
    options = {"noise": (2, 3, 5), "ignore_highlights": True, "white": white}
    expected = sna.distance(x, y, kind, **options)
    assert_allclose(sna.distance(x + highlight, y, kind, **options), expected, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_white_compensates_for_illuminant(kind):
    x, y = make_color_pairs()
    light, options = np.array([1, 0.7, 0.4]), {"ignore_highlights": kind != "lab"}
    tinted = sna.distance(x * light, y * light, kind, noise=4 * light, white=9 * light, **options)
    assert_close(tinted, sna.distance(x, y, kind, noise=4, **options))


@pytest.mark.parametrize("kind", STATISTICAL)
@pytest.mark.parametrize("scale", [1e-30, 1 / 255, 1e30])
def test_statistical_distance_is_invariant_to_units(kind, scale):
    x, y = make_color_pairs()
    scaled = sna.distance(x * scale, y * scale, kind, noise=4 * scale, noise_gain=scale / 2)
    assert_close(scaled, sna.distance(x, y, kind, noise=4, noise_gain=0.5))


def test_noise_gain_matches_formula():
    x, y = make_color_pairs()
    sigma_x, sigma_y = np.sqrt(9 + 0.5 * x), np.sqrt(9 + 0.5 * y)
    expected = formulas.compute_mahalanobis(x, y, (sigma_x + sigma_y) / 2)
    assert_close(sna.distance(x, y, "mahalanobis", noise=3, noise_gain=0.5), expected)
    whitened = (
        colors / np.sqrt(9 + 0.5 * colors.mean(axis=-1, keepdims=True)) for colors in (x, y)
    )
    expected = formulas.compute_same_class(*whitened, 1)
    assert_close(sna.distance(x, y, "same-class", noise=3, noise_gain=0.5), expected)


@pytest.mark.parametrize(("highlights", "degrees_of_freedom"), [(False, 2), (True, 1)])
def test_same_class_of_pure_noise_has_chi_squared_mean(highlights, degrees_of_freedom):
    noise = np.array([1, 2, 4])
    x, y = [200, 60, 120] + noise * np.random.default_rng(0).normal(size=(2, 20000, 3))
    values = sna.distance(x, y, "same-class", noise=noise, ignore_highlights=highlights)
    assert values.mean() == pytest.approx(degrees_of_freedom, rel=0.04)


@pytest.mark.parametrize("gain", [0, 2])
@pytest.mark.parametrize("highlights", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_distance_is_finite_for_black_gray_and_saturated_colors(kind, highlights, gain):
    colors = np.array(list(itertools.product((0, 1, 128, 255), repeat=3)), np.uint8)
    highlights &= kind != "lab" and not (kind == "mahalanobis" and gain > 0)
    values = sna.distance(
        colors[:, None], colors, kind, noise=1e-3, noise_gain=gain, ignore_highlights=highlights
    )
    assert values.shape == (64, 64)
    assert (np.isfinite(values) & (values >= 0)).all()
    assert not values.diagonal().any()


def test_ignore_highlights_gives_gray_no_hue():
    others = [[30, 30, 30], [255, 255, 255], [200, 40, 40]]
    gray = [125, 125, 125]
    assert_allclose(
        sna.distance(gray, others, "angle", ignore_highlights=True), [0, 0, 1], atol=1e-4
    )
    assert sna.distance(gray, others, "same-class", ignore_highlights=True).max() < 1e-6


def test_distance_broadcasts_and_propagates_nan():
    assert sna.distance([0, 3, 7, 5], [4, 0, 7, 5]) == 25
    assert sna.distance(np.uint8([0, 0, 0]), np.uint8([255, 0, 0])) == 255**2
    assert sna.distance(np.ones((4, 1, 3)), np.ones((5, 3)), "angle").shape == (4, 5)
    assert sna.distance(np.ones((0, 3)), [1, 2, 3]).shape == (0,)
    assert_allclose(sna.distance([[np.nan, 1], [1, 1], [np.inf, 0]], [1, 3]), [np.nan, 4, np.nan])
    assert sna.distance([1e12 + 1], [1e12 + 4]) == pytest.approx(9)


@pytest.mark.parametrize("white", [1.0, 255, 255.0, 65535])
def test_lab_infers_data_range(white):
    assert sna.distance([0, 0, 0], [white] * 3, "lab") == pytest.approx(100, abs=0.01)


@pytest.mark.parametrize(
    ("channels", "kind", "options", "message"),
    [
        (3, "cosine", {}, "must be one of"),
        (1, "same-class", {}, "one channel"),
        (5, "lab", {}, "RGB or grayscale"),
        (3, "lab", {"ignore_highlights": True}, "cannot ignore highlights"),
        (2, "angle", {"ignore_highlights": True}, "requires 3 channels"),
        (3, "mahalanobis", {"ignore_highlights": True, "noise_gain": 1}, "does not support both"),
        (3, "same-class", {"ignore_highlights": "no"}, "True or False"),
        (3, "same-class", {"noise": 0}, "noise must be positive"),
        (3, "same-class", {"noise": [1, np.nan, 1]}, "noise must be positive"),
        (3, "same-class", {"noise": [1, 2]}, r"shape \(2,\), but image has 3 channels"),
        (3, "same-class", {"noise": 1e-20}, "units of the image"),
        (3, "same-class", {"noise": "auto"}, "cannot be estimated"),
        (3, "same-class", {"noise_gain": -1}, "must be non-negative"),
        (3, "same-class", {"noise_gain": np.nan}, "must be non-negative"),
        (3, "same-class", {"noise_gain": np.inf}, "must be finite"),
        (3, "angle", {"white": [1, 1, 0]}, "white must be positive"),
        (3, "angle", {"white": [1, 1, 1e-9]}, "every channel"),
    ],
)
def test_distance_rejects_invalid_options(channels, kind, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sna.distance(*make_color_pairs(channels, 4), kind, **options)


def test_distance_rejects_invalid_colors():
    with pytest.raises(ValueError, match=r"a of shape \(3,\) with b of \(4,\)"):
        sna.distance(np.ones(3), np.ones(4))
    with pytest.raises(TypeError, match="b must contain real numbers"):
        sna.distance(np.ones(3), "red")


def make_striped_ramp():
    y, x = np.mgrid[:240, :320]
    return (25 + x * np.where(y // 25 % 2, 0.6, 0.3))[..., None] * np.ones(3)


def test_estimate_noise_ignores_edges_clipping_and_masked_pixels():
    image = make_striped_ramp() + np.random.default_rng(0).normal(0, [1.5, 3, 6], (240, 320, 3))
    image[:100], image[200:] = 255, np.nan
    noise, _ = estimate_noise(validate_image(image))
    assert_allclose(noise, [1.5, 3, 6], rtol=0.08)


def test_estimate_noise_recovers_gain():
    clean = make_striped_ramp()
    image = clean + np.random.default_rng(0).normal(0, np.sqrt(16 + 0.4 * clean))
    noise, gain = estimate_noise(validate_image(image), gain=None)
    assert gain == pytest.approx(0.4, rel=0.1)
    assert_allclose(noise, 4, rtol=0.15)


@pytest.mark.parametrize("scale", [1, 1 / 255, 257])
def test_estimate_noise_includes_quantization_error(scale):
    clean = make_striped_ramp()
    counts = np.round(clean + np.random.default_rng(0).normal(0, [0.1, 0.3, 0.6], clean.shape))
    noise, _ = estimate_noise(validate_image(counts * scale))
    assert_allclose(noise / scale, (counts - clean).std(axis=(0, 1)), rtol=0.2)


def test_estimate_noise_detects_noise_in_dark_flat_channel():
    image = np.round(np.random.default_rng(0).normal([60, 8.2], [2, 0.3], (100, 100, 2)))
    noise, _ = estimate_noise(validate_image(image, channel_axis=-1))
    assert_allclose(noise, image.std(axis=(0, 1)), rtol=0.3)
