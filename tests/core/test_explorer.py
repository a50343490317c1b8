"""The explorer page, from a local file, in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp
from knockoff_plugins.datasets import simulate

MARKUP = ["</script><b>bold</b>", "<img src=x onerror='window.ran=1'>", "<!--<script>", "a & $data \u2028 é"]
METHODS = {"<i>one</i>": {}, "several": {"draws": 3}}


@pytest.fixture(scope="module")
def calibration():
    X = pd.DataFrame(simulate(300, 40, rng=0).X, columns=[f"{MARKUP[j % 4]}{j}" for j in range(40)])
    return kp.calibrate(X, methods=METHODS, fdr=0.125, runs=3, amplitude=8, rng=0)


@pytest.fixture(scope="module")
def browser(require):
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    require(executable, "Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def page(browser, calibration, tmp_path):
    path = tmp_path / "explorer.html"
    path.write_text(calibration.to_html(), "utf-8")
    page, errors, requests = browser.new_page(offline=True), [], []
    page.set_default_timeout(180_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert not errors
    assert requests == [path.as_uri()]


def assert_shows(page, calibration, trial, run):
    fdr = float(page.text_content("#level"))
    outcomes = calibration.trials[trial].at(fdr)
    names = {calibration.names[j] for j in np.flatnonzero(outcomes.chosen[run])}
    assert set(page.locator("#selection li").all_text_contents()) == names
    assert page.locator("#bars rect.chosen").count() == int(page.text_content("#count")) == len(names)
    threshold = float(page.text_content("#threshold").replace("∞", "inf"))
    assert threshold == pytest.approx(outcomes.thresholds[run], rel=5e-3)
    expected = {"fdp": outcomes.fdp[run], "power": outcomes.power[run], "mean-fdr": outcomes.fdp.mean()}
    for name, value in expected.items():
        assert float(page.text_content(f"#{name}").split()[0]) == pytest.approx(value, abs=6e-4)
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
    assert page.locator("b, i, img").count() == 0
    assert page.evaluate("window.ran") is None
    assert "<i>" not in calibration._repr_html_()
