"""The commands choose the split as Python does, and say so."""

from pathlib import Path

from tests.classifier.test_split import customers, outages, visits

FIT = "fit t.csv --target y --model logistic --method none --jobs 1 -o m.steelyard"
COMPARE = "compare t.csv --target y --methods none --model logistic --folds 3 --repeats 1 --jobs 1"


def write(X, y):
    X.assign(y=y).to_csv("t.csv", index=False)


def said(outcome):
    assert outcome.status == 0, outcome.err
    return " ".join(outcome.out.split())


def test_a_found_time_is_in_the_advised_command_unless_it_is_overridden(steelyard):
    write(*outages())
    found = steelyard(f"{COMPARE} --no-tune --json").json
    assert (found["design"]["scheme"], found["split"]["time"]) == ("time", "at")
    assert "--time at" in found["advice"]["command"]
    assert steelyard(f"{FIT} --sample 1200 --json").json["split"]["found"] == ["time"]
    assert steelyard(f"{FIT} --no-time --json").json["scheme"] == "stratified"
    assert steelyard(f"{FIT} --no-time --time at").status == 2


def test_a_dropped_unit_still_groups_the_rows(steelyard):
    write(*visits())
    page = said(steelyard(f"{COMPARE} --no-tune --drop who"))
    assert "each 'who' stay together" in page
    assert "--group who" in page
    assert "--role who=category" in said(steelyard(f"{FIT} --drop who --report r.html"))
    assert "stay together" in Path("r.html").read_text(encoding="utf-8")


def test_figures_for_known_values_stand_beside_those_for_new_ones(steelyard):
    write(*customers(n_rows=2500))
    assert "new customer_id" in said(steelyard(FIT))


def test_the_pages_of_a_model_without_held_out_figures(steelyard):
    write(*outages(effect=0))
    page = said(steelyard(f"{FIT} --time at --label-delay 50d --details --report r.html"))
    assert "no held-out figures" in page
    assert "precision" not in page
    assert "better than chance" in said(steelyard("check m.steelyard t.csv --report c.html"))
    said(steelyard("explain m.steelyard"))
