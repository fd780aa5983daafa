import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from steelyard._app.report.words import small, times
from steelyard._training.recipes.methods import METHODS
from steelyard.metrics import sample_fidelity
from steelyard.under_sampling import GaussianUnderSampler, NearMiss
from tests.app.report.helpers import resampling_report, signal_and_noise, text_of

LINE = "resample t.csv --target y -o o.csv --report r.html"
pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.ComponentLimitWarning")


def report():
    return Path("r.html").read_text(encoding="utf-8")


def write(**columns):
    pl.DataFrame(columns).write_csv("t.csv")


def test_gus_reports_the_figures_of_the_table_that_it_wrote(run, payments):
    line = (
        "resample in.csv --target fraud --group customer --method gus -o o.parquet --report r.html"
    )
    status, _, err = run(line)
    assert status == 0
    assert "Raise max_components" not in err
    before, after = (
        table.filter(pl.col("fraud") == 0).drop("fraud", "customer")
        for table in (payments, pl.read_parquet("o.parquet"))
    )
    page = report()
    for error in sample_fidelity(before, after).errors.values():
        assert f"{small(error.value)} {small(error.random)}" in text_of(page, "fidelity")
    assert f"is {times(error.ratio)} that of a random sample" in text_of(page, "verdict")
    assert "not measured: 'customer'" in text_of(page, "data")
    assert re.findall(r'data-chart="(\w+)"', page) == ["criteria", "density", "intervals"]
    cells = re.findall(r'class="number cell"[^>]*>(\d+)<small>(\d+)', page)
    assert np.array(cells, int).sum(axis=0).tolist() == [len(after), len(before)]


@pytest.mark.parametrize("method", [m.name for m in METHODS.values() if m.resamples])
def test_every_method_has_a_report(run, method):
    X, y = signal_and_noise(160)
    write(a=X[:, 0], b=X[:, -1] - y, y=y)
    status, out, err = run(f"{LINE} --method {method} --json --jobs 1")
    assert status == 0, err
    told, page = json.loads(out), report()
    for label, rows in told["classes_before"].items():
        balance = rf"{label} {rows} \S+% {told['classes'][label]} "
        assert re.search(balance, text_of(page, "comparison"))
    assert "Energy distance" in text_of(page, "fidelity")
    assert ('id="mixture"' in page) == isinstance(METHODS[method].build(None), GaussianUnderSampler)


def test_many_classes_and_one_against_the_rest(run):
    y = np.repeat(np.arange(15), np.arange(15) + 12)
    write(a=np.random.default_rng(0).normal(size=len(y)), y=y)
    run("resample t.csv --target y --method gus -o o.csv --report r.html")
    assert "Of 14 classes that changed, these 12" in text_of(report(), "fidelity")
    run("resample t.csv --target y --positive 3 --method gus -o o.csv --report r.html")
    assert "class ‘not 3’" in text_of(report(), "verdict")
    assert "14 26" in text_of(report(), "comparison")


@pytest.mark.parametrize(
    ("a", "method", "said"),
    [([1] * 40, "gus", "about as close"), ([*range(30), *range(100, 110)], "tomek", "No row was")],
    ids=["constant", "unchanged"],
)
def test_nothing_to_measure(run, a, method, said):
    write(a=a, y=[0] * 30 + [1] * 10)
    assert run(f"resample t.csv --target y --method {method} -o o.csv --report r.html")[0] == 0
    assert said in text_of(report(), "verdict")


@pytest.mark.parametrize(
    ("sampler", "said"),
    [
        (GaussianUnderSampler(n_components=2, random_state=0), "closer to"),
        (NearMiss(), "further from"),
    ],
    ids=["gus", "near-miss"],
)
def test_the_verdict(sampler, said):
    page = resampling_report(sampler, *signal_and_noise(800))
    assert f"class ‘0’ is {said} the original" in text_of(page, "verdict")


def test_no_contour_points_at_a_lone_row():
    X, y = signal_and_noise(400, 1)
    X[1] = 500
    page = resampling_report(GaussianUnderSampler(n_components=2, random_state=0), X, y)
    chart = re.search(r'data-chart="density" data-x="(\S+)"', page)
    assert float(chart[1]) < 50
    assert "under 10 rows are left out" in text_of(page, "mixture")


@pytest.mark.parametrize("destination", ["in.csv", "o.csv", "absent/r.html"])
def test_a_bad_destination_stops_the_work(run, destination):
    status, *_ = run(f"resample in.csv --target fraud --method rus -o o.csv --report {destination}")
    assert (status, Path("o.csv").exists()) == (2, False)
