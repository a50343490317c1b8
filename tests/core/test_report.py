"""The report, from a local file, in a real browser."""

import pickle

import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp

NAMES = ["<img src=x onerror='window.ran=1'>", "</svg><b>温度</b>", "$body & $x_^$"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 12))).add_prefix("x")
    X = X.rename(columns=dict(zip(X.columns, NAMES, strict=False)))
    X["site"] = rng.choice(["<i>a</i>", "b", "c"], 300)
    return X.assign(constant=1.0), X.iloc[:, :5].sum(axis=1) + 2 * (X["site"] == "c") + rng.normal(size=300)


@pytest.mark.parametrize("rule", ["auto", "threshold"])
def test_the_page_holds_the_result_as_text_and_fits_a_phone(open_page, table, rule):
    result = kp.knockoff_filter(*table, rule=rule, covariates=["x11"], fdr=0.3, rng=0)
    page = open_page(result.to_html(), viewport={"width": 390, "height": 800})
    selection, effects = (page.locator("table").nth(k) for k in (0, 1))
    assert set(selection.locator("td:first-child").all_text_contents()) == set(result.selected_names)
    assert {*NAMES, "site"} <= set(result.selected_names)
    assert effects.locator("tbody tr").count() == len(result.effects())
    assert "c vs <i>a</i>" in effects.text_content()
    assert all(text in page.text_content("body") for text in [*result.notes, result.guarantee])
    methods = page.text_content("#methods")
    assert all(text in methods for text in [result.decision.method, "adjusted for x11", "seed 0"])
    assert page.locator("b, i, script").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") in (
        [True] * 2,
        [True] * 3,
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_empty_result_says_why_and_has_no_effects(table):
    result = kp.knockoff_filter(table[0], np.random.default_rng(1).normal(size=300), fdr=0.1, rng=0)
    assert "Nothing was selected" in result.to_html()
    assert "Effects" not in result.to_html()


def test_a_saved_result_still_gives_a_report_and_no_report_shows_rows_of_data(table):
    age = pd.Series(np.arange(300) % 7 + 1234.5, name="age")
    html = pickle.loads(pickle.dumps(kp.knockoff_filter(*table, covariates=age, fdr=0.3, rng=0))).to_html()
    assert "No effects could be estimated" in html
    assert "adjusted for age." in html
    assert "1234.5" not in html
