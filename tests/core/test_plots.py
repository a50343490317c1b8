import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import knockoff_plugins as kp
from knockoff_plugins import plots
from knockoff_plugins.plots.effects import interval_text

KINDS = ("statistics", "importance", "discoveries", "effects")
COVARIANCE = kp.StatisticSpec(name="covariance", target=lambda problem: np.abs(problem.Z.T @ problem.y))


def run(p=20, amplitude=15, names=(), **settings):
    data = kp.datasets.simulate(400, p, signals=12, amplitude=amplitude, correlation=0, rng=0)
    X = pd.DataFrame(data.X).rename(columns=dict(zip(data.support, names, strict=False)))
    return kp.knockoff_filter(X, data.y, rng=0, **{"fdr": 0.2, "statistic": COVARIANCE, **settings})


def drawn(result, kind):
    figure = Figure(figsize=(7, 6), layout="constrained")
    ax = figure.add_subplot()
    assert result.plot(ax, kind=kind) is ax
    FigureCanvasAgg(figure).draw()
    return ax


def line(ax, label):
    return next(each for each in ax.lines if each.get_label().startswith(label))


def points(ax, label):
    return next(each for each in ax.collections if each.get_label() == label).get_offsets()


@pytest.fixture(scope="module")
def result():
    return run()


@pytest.fixture(scope="module")
def wide():
    return run(p=5000, fdr=0.3, sampler=lambda X, rng: rng.normal(size=X.shape))


def test_statistics_shows_ranked_w_names_and_threshold(result):
    ax = drawn(result, "statistics")
    ranked = np.argsort(-np.abs(result.W))
    assert [label.get_text() for label in ax.get_yticklabels()] == [str(j) for j in ranked]
    assert line(ax, "threshold").get_xdata()[0] == result.threshold
    np.testing.assert_array_equal(points(ax, "selected")[:, 0], np.sort(result.W[result.selected])[::-1])


def test_importance_sets_each_score_beside_its_knockoffs(result):
    ax, ranked = drawn(result, "importance"), np.argsort(-np.abs(result.W))
    real, rows = points(ax, "Its own importance: selected").T
    knockoff = points(ax, "Importance of its knockoff")[rows.astype(int), 0]
    np.testing.assert_allclose(real - knockoff, result.W[ranked][rows.astype(int)])


@pytest.mark.parametrize("response", ["continuous", "binary"])
def test_the_forest_plot_shows_each_effect_beside_its_name(response):
    data = kp.datasets.simulate(600, 12, signals=6, amplitude=20, correlation=0, response=response, rng=0)
    result = kp.knockoff_filter(data.X, data.y, rule="threshold", fdr=0.3, rng=0)
    ax, effects = drawn(result, "effects"), result.effects().set_index("feature")["estimate"]
    names = [label.get_text() for label in ax.get_yticklabels()]
    back = np.exp if response == "binary" else np.asarray
    assert sorted(names) == sorted(result.selected_names) != []
    np.testing.assert_allclose(back(points(ax, "estimate")[:, 0]), effects[names])
    if response == "binary":
        np.testing.assert_allclose(back(ax.get_xticks()), [float(x.get_text()) for x in ax.get_xticklabels()])


def test_an_interval_has_digits_enough_to_tell_its_ends_apart():
    assert interval_text(1.00031, 1.00012, 1.0005) == "1.0003 (1.0001 to 1.0005)"
    assert interval_text(-12345.6, -20001, np.inf) == "−12300 (−20000 to inf)"


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_results_plot_says_why(kind):
    result = run(amplitude=0)
    ax = drawn(result, kind)
    assert ax.texts[0].get_text().replace("\n", " ") == result.explanation
    assert ax.figure.bbox.contains(*ax.texts[0].get_window_extent().max)


def test_discoveries_agrees_with_the_threshold_at_each_level(result):
    levels, counts = drawn(result, "discoveries").lines[0].get_data()
    assert counts[-1] >= len(result.selected) > 0
    for level, count in zip(levels[1:], counts[1:], strict=True):
        assert count == np.count_nonzero(kp.threshold(result.W, level) <= result.W)


def test_no_names_overlap_among_5000_features(wide):
    ranks, scores = drawn(wide, "statistics"), drawn(wide, "importance")
    assert len(points(ranks, "selected")) + len(points(ranks, "not selected")) == 5000
    for labels in (ranks.get_yticklabels(), scores.get_yticklabels()):
        boxes = [Text.get_window_extent(label) for label in labels]
        assert len(boxes) >= 5
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "settings",
    [
        {"amplitude": 0, "fdr": 0.01},
        {"groups": {"$pair$": [0, 1]}, "copies": 2},
        {"draws": 3},
        {"draws": 3, "pfer": 2},
        {"kfwer": (5, 0.2)},
        {"names": [r"$\frac$", "$_^$", "a\nb", "long " * 30]},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("error", "ignore:Nothing can be selected")
def test_every_kind_of_result_is_drawn(settings, kind):
    result = run(**settings)
    chosen = len(np.unique(result.groups[result.selected]))
    assert drawn(result, kind).get_title("left").startswith(f"{chosen} of {result.groups.max() + 1} ")


def test_several_draws_show_the_e_values_that_the_threshold_cuts():
    result = run(draws=3, fdr=0.4)
    ax = drawn(result, "statistics")
    assert "e-value" in ax.get_xlabel()
    assert points(ax, "selected")[:, 0].min() == line(ax, "threshold").get_xdata()[0]


def test_without_axes_a_figure_is_made(result):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    figure, image = plots.plot_statistics(result).figure, io.BytesIO()
    figure.savefig(image)
    pyplot.close(figure)
    assert image.getvalue().startswith(b"\x89PNG")
