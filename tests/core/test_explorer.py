"""The explorer page, from a local file, in a real browser."""

import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp
from knockoff_plugins.datasets import simulate

MARKUP = ["</script><b>bold</b>", "<img src=x onerror='window.ran=1'>", "<!--<script>", "a & $data \u2028 é"]
METHODS = {"<i>one</i>": {"rule": "threshold"}, "several": {"draws": 3}}


@pytest.fixture(scope="module")
def calibration():
    X = pd.DataFrame(simulate(300, 40, rng=0).X, columns=[f"{MARKUP[j % 4]}{j}" for j in range(40)])
    return kp.calibrate(
        X, methods=METHODS, fdr=0.125, runs=3, amplitude=8, groups={"<b>my group": [0, 1]}, rng=0
    )


@pytest.fixture
def page(open_page, calibration):
    return open_page(calibration.to_html())


def assert_shows(page, calibration, trial, run):
    fdr = float(page.text_content("#level"))
    outcomes = calibration.trials[trial].at(fdr)
    names = {calibration.names[j] for j in np.flatnonzero(outcomes.chosen[run])}
    assert set(page.locator("#selection li").all_text_contents()) == names
    assert page.locator("#bars rect.chosen").count() == int(page.text_content("#count")) == len(names)
    threshold = float(page.text_content("#threshold").replace("∞", "inf"))
    assert threshold == pytest.approx(outcomes.thresholds[run], rel=5e-3)
    for name, value in {"fdp": outcomes.fdp[run], "power": outcomes.power[run]}.items():
        assert float(page.text_content(f"#{name}")) == pytest.approx(value, abs=6e-4)
    table = calibration.to_frame(fdr)[trial % 3 :: 3]
    shown = [float(cell.split()[0]) for cell in page.locator("#methods td").all_text_contents()]
    np.testing.assert_allclose(np.reshape(shown, (2, 3))[:, :2], table[["fdr", "power"]], atol=6e-4)
    return names


def test_dragging_the_target_shows_what_python_computed(page, calibration):
    assert page.text_content("#level") == "0.125"
    start = assert_shows(page, calibration, 0, 0)
    box = page.locator("#q").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"])
    assert page.text_content("#level") == "0.5"
    assert assert_shows(page, calibration, 0, 0) > start
    page.mouse.move(box["x"], box["y"])
    assert page.text_content("#level") == "0.01"
    assert not assert_shows(page, calibration, 0, 0)


def test_picking_a_method_response_and_run(page, calibration):
    page.locator("#q").fill("40")
    for method, response, run in [(1, 0, 2), (0, 1, 1)]:
        for control, index in {"#method": method, "#response": response, "#run": run}.items():
            page.select_option(control, index=index)
        assert assert_shows(page, calibration, 3 * method + response, run)


def test_markup_in_names_stays_text(page, calibration):
    titles = page.locator("#bars title").all_text_contents()
    assert {title.rpartition(": W = ")[0] for title in titles} == set(calibration.names)
    assert page.locator("#method option").all_text_contents() == list(METHODS)
    assert page.locator("b:not(#level), i, img").count() == 0
    assert page.evaluate("window.ran") is None
    assert "<i>" not in calibration._repr_html_()


def test_the_legend_the_remarks_and_group_labels_are_shown(page, calibration):
    assert page.locator("#legend li").all_text_contents() == list(METHODS)
    assert page.locator("#remarks p").all_text_contents() == calibration.remarks()
    assert "<b>my group" in calibration.names
    assert page.get_by_role("slider", name="Target FDR").count() == 1


def test_a_bars_name_comes_by_keyboard_and_by_touch_on_a_phone(open_page, calibration):
    page = open_page(calibration.to_html(), viewport={"width": 390, "height": 800}, has_touch=True)
    titles = page.locator("#bars title").all_text_contents()
    page.focus("#bars")
    page.keyboard.press("ArrowRight")
    assert page.text_content("#bar").startswith(titles[1])
    page.locator("#bars").scroll_into_view_if_needed()
    box = page.locator("#bars rect").nth(5).bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert page.text_content("#bar").startswith(titles[5])
    assert page.locator("#bars text").first.bounding_box()["height"] >= 12
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_controls_and_figures_agree_after_going_back(page, calibration):
    page.select_option("#method", index=1)
    page.locator("#q").fill("40")
    page.goto("about:blank")
    page.go_back()
    assert page.text_content("#level") == page.get_attribute("#q", "aria-valuetext")
    levels = page.evaluate("data.levels")
    assert float(page.text_content("#level")) == levels[int(page.input_value("#q"))]
    assert_shows(page, calibration, 3 * list(METHODS).index(page.input_value("#method")), 0)
