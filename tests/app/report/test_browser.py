"""The report in Chromium."""

import shutil

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, matthews_corrcoef

from steelyard.decision import Costs
from steelyard.under_sampling import GaussianUnderSampler, RandomUnderSampler
from tests.app.report.helpers import quick_study, resampling_report, signal_and_noise
from tests.model.test_slices import fitted
from tests.model.test_slices import payments as dated_payments

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
FIGURES = ("alerts", "catches", "misses", "false-alarms", "cost")


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report. Any console message, error or request then fails the test."""
    path, events = tmp_path / "report.html", []

    def open_page(html, **options):
        path.write_bytes(html.encode())
        page = browser.new_page(**options)
        for event in ("console", "pageerror", "dialog", "request"):
            page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert set(events) == {path.as_uri()}


def shown(page):
    read = "ids => ids.map(id => document.getElementById(id).textContent)"
    cut, *figures = (
        float(text.replace(",", "")) for text in page.evaluate(read, ["cut", *FIGURES])
    )
    return cut, figures


def held_out(study, method, code=1):
    scores = np.empty(sum(study.classes.values()))
    for fold in study._scores[method]:
        scores[fold.test.rows] = fold.test.scores[:, code]
    return scores


def expected(truth, scores, cut, prices=(1, 10), weights=None):
    (_, fp), (fn, tp) = confusion_matrix(truth, scores > cut, sample_weight=weights)
    return [tp + fp, tp, fn, fp, prices[0] * fp + prices[1] * fn]


@pytest.mark.slow
def test_the_slider_matches_python(visit, study, payments):
    page, truth = visit(study.to_html()), payments["fraud"].to_numpy()
    page.fill("#false-alarm-price", "2.5")
    page.fill("#miss-price", "40")
    for method in ("rus", "none"):
        page.select_option("#view", method)
        scores, seen = held_out(study, method), []
        page.focus("#slider")
        for key in ("Home", "ArrowRight", "PageUp", "PageUp", "PageUp", "End", "ArrowLeft"):
            page.keyboard.press(key)
            cut, figures = shown(page)
            assert figures == expected(truth, scores, cut, (2.5, 40))
            seen.append(cut)
        assert len(set(seen)) == 7

    page.click("text=Least cost")
    least = min(2.5 * (1 - truth)[scores > c].sum() + 40 * truth[scores <= c].sum() for c in scores)
    assert least <= shown(page)[1][-1] <= 1.02 * least
    page.click("button:text('Best MCC')")
    best = max(np.corrcoef(truth, scores > cut)[0, 1] for cut in np.sort(scores)[-400:-1])
    assert matthews_corrcoef(truth, scores > shown(page)[0]) == pytest.approx(best)
    page.fill("#miss-price", "-1")
    assert (page.is_visible("#price-problem"), page.inner_text("#cost")) == (True, "–")


def test_weights_and_many_classes(visit):
    X, y = signal_and_noise()
    y[1::5], weights = 2, np.linspace(0.1, 3, 400)
    study = quick_study(X, y, sample_weight=weights)
    page = visit(study.to_html())
    page.select_option("#view", "class 2")
    cut, figures = shown(page)
    scores = held_out(study, "none", 2)
    assert figures == pytest.approx(expected(y == 2, scores, cut, weights=weights), abs=0.51)


@pytest.mark.slow
def test_reads_the_same_without_scripts(visit, study):
    html = study.to_html()
    with_script, without = visit(html), visit(html, java_script_enabled=False)
    assert with_script.inner_text(".tiles") == without.inner_text(".tiles")


def test_markup_stays_text_and_fits_a_dark_phone(visit):
    X, y = signal_and_noise()
    markup = "</script><img src=x onerror=alert(1)>'\"{{7*7}}"
    table = pl.DataFrame({markup: X[:, -1], "地区\x1b\u202e": [markup, "W" * 200] * 200})
    study = quick_study(table, np.where(y, markup, "正常"), [(markup, RandomUnderSampler())])
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    page = visit(study.to_html(by=table.columns[1]), **phone)
    assert page.locator("img").count() == 0
    assert markup in page.inner_text("h1")
    assert r"By 地区\x1b\u202e" in page.inner_text("#subgroups")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 23, 29)"
    assert "<img" not in study._repr_html_()


def test_the_resampling_report_too(visit):
    X, y = signal_and_noise()
    markup = "</script><img src=x onerror=alert(1)>'\"{{7*7}}"
    table = pl.DataFrame({markup: X[:, 0] + 1e9, "W" * 200: X[:, -1] * 1e-9})
    gus = GaussianUnderSampler(n_components=2, random_state=0)
    html = resampling_report(gus, table, np.where(y, "正常", markup), target=markup)
    page = visit(html, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.locator("img").count() == 0
    assert markup in page.inner_text("#verdict")
    assert markup in page.inner_text("#fidelity tbody >> nth=1")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_printing_unfolds_the_tables(visit, study):
    page = visit(study.to_html())
    count_folded = "document.querySelectorAll('details:not([open])').length"
    page.evaluate(f"addEventListener('beforeprint', () => window.folded = {count_folded})")
    page.pdf()
    assert page.evaluate("window.folded") == 0 < page.evaluate(count_folded)


def test_the_slider_starts_at_the_models_own_rule_with_each_rows_costs(visit):
    model, (X, y) = fitted(Costs(review=5, miss="amount")), dated_payments(6000, 0)
    page, rows = visit(model.to_html(X=X, y=y, time="paid")), model.held_out_rows_
    truth, amounts = y.to_numpy()[rows] == 1, X["amount"].to_numpy()[rows]
    scores = model.held_out_proba_[:, 1]

    def figures(flags):
        counts = [flags, flags & truth, ~flags & truth, flags & ~truth]
        return [*map(np.sum, counts), 5 * flags.sum() + amounts @ (truth & ~flags)]

    assert page.is_visible("#by-own-rule")
    assert shown(page)[1] == pytest.approx(figures(scores * amounts > 5), abs=0.5)
    page.fill("#slider", "40")
    cut, counts = shown(page)
    assert page.is_visible("#by-threshold")
    assert counts == pytest.approx(figures(scores > cut), abs=0.5)
