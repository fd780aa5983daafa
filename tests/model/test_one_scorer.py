"""A row's score is its own, whatever stands beside it and whichever route it takes."""

import datetime as dt
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from steelyard import RareEventClassifier, load
from steelyard._app.cli.app import app
from steelyard._app.server.scoring import ScoreRequest
from steelyard._model.file.archive import read_model
from steelyard._model.scorer import Scorer
from steelyard.exceptions import DataError, InvalidParameterError, SteelyardWarning
from steelyard.io import ReadOptions, read_table

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
N = 900
DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(N) // 3, "D")


def classifier(**options):
    return RareEventClassifier(
        "mcc", model="logistic", treatment="none", n_jobs=1, random_state=0, **options
    )


def payments():
    rng = np.random.default_rng(0)
    amount, shop = rng.lognormal(2, 2, N).round(2), rng.choice(["web", "till", "7"], N)
    X = pd.DataFrame({"amount": amount, "when": DAYS.strftime("%d/%m/%Y"), "shop": shop})
    chance = 0.03 + 0.4 * (DAYS.day_of_week == 5) + 0.3 * (amount > 100) + 0.1 * (shop == "web")
    return X, (rng.random(N) < chance).astype(int)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("one") / "model.steelyard"
    model = classifier().fit(*payments())
    model.save(path)
    return model, path


def rows_of(**cells):
    return st.fixed_dictionaries({name: st.sampled_from(own) for name, own in cells.items()})


USUAL = {
    "amount": [1.234, 250, "1.234", "1,250", "$12.50", None],
    "when": ["02/11/2023", "25/03/2023", "2023-06-03", "3 Jun 2023", None],
    "shop": ["web", "WEB", "till", 7, "new", None],
}
ODD = {
    "amount": ["", "3,5", "1.200,5", "N/A", "5%", "7 €", "many", True, 1e300, 2**60],
    "when": ["11/25/2023", "2023-06-03T10:00:00+02:00", 20230603, 45080, "23/06/03", "?", "soon"],
    "shop": ["NA", "", 7.5, True, "007", 2**60],
}
ROW, OTHER = rows_of(**USUAL), rows_of(**{name: USUAL[name] + ODD[name] for name in USUAL})
CLEAN = {"amount": "1,250", "when": "02/11/2023", "shop": "web"}


def score_file(path, rows, *options):
    """Run the `score` command in this process, and return its probabilities."""
    source, output = path.with_name("rows.csv"), path.with_name("scored.parquet")
    pd.DataFrame(rows, dtype=object).assign(note="x").to_csv(source, index=False)
    arguments = ["score", str(path), str(source), "-o", str(output), "--jobs", "1", *options]
    app(arguments, standalone_mode=False)
    return pl.read_parquet(output)["probability"].to_list()


@settings(max_examples=20, derandomize=True, deadline=None)
@given(ROW, st.lists(OTHER, max_size=2), st.integers(0, 2), st.sampled_from([0, 12]))
@example(CLEAN, [CLEAN | {"when": "11/25/2023"}], 0, 0)
@example(CLEAN, [CLEAN | {"amount": "3,5"}], 1, 0)
@example(CLEAN | {"amount": 1.234}, [CLEAN | {"amount": "1.200,5"}], 1, 12)
def test_a_row_has_one_probability_in_any_batch_and_by_any_route(saved, row, others, at, copies):
    model, path = saved
    alone = model.decide(row)["probability"]
    rows = others + [row] * copies
    rows.insert(at := min(at, len(rows)), row)
    table, body = pd.DataFrame(rows, dtype=object), json.dumps({"rows": rows}).encode()
    routes = [
        lambda: model.predict_proba(table)[at, 1],
        lambda: model.predict_proba(table[::-1])[-1 - at, 1],
        lambda: model.decide(rows)[at]["probability"],
        lambda: served(path, body)[at]["probability"],
        lambda: score_file(path, rows)[at],
        lambda: checked(model, table, at),
    ]
    for route in routes:
        try:
            found = route()
        except DataError:
            assert others, "Only another row can be the reason for a refusal."
        else:
            assert found == pytest.approx(alone, abs=1e-6)


def served(path, body):
    return ScoreRequest.parse(body).answer(Scorer(read_model(path)))[0]


def checked(model, table, at):
    """Return the probability that `check` gives a row. It reports no single row's."""
    seen, score = [], Scorer.score
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Scorer, "score", lambda *a, **k: seen.append(score(*a, **k)) or seen[-1])
        model.check(table)
    return seen[0].probabilities[at, 1]


def test_a_row_has_one_probability_given_the_same_earlier_events():
    X, y = payments()
    X = X.assign(when=DAYS, customer=np.random.default_rng(1).integers(0, 9, N).astype(str))
    X = pd.concat([X, X[-8:-7], X[-8:-7]]).sort_values("when", kind="stable")  # Equal events.
    y = y[X.index]
    model = classifier(entities=["customer"], label_delay="30d").fit(X, y, time="when")
    later = X[-1:].assign(customer=X["customer"][N - 8].iloc[0], when=DAYS[-1] + pd.Timedelta("1D"))
    alone = model.predict_proba(later, history=(X, y))[0, 1]
    for n_repeated in range(1, 12):
        batch = pd.concat([later, X[-n_repeated:]])
        for history in ((X, y), (X[::-1], y[::-1])):
            assert model.predict_proba(batch, history=history)[0, 1] == pytest.approx(alone)


def test_a_whole_file_in_another_convention_is_read_rightly(saved):
    model, path = saved
    typed = payments()[0].assign(when=DAYS)[:90]
    written = typed.assign(
        when=DAYS[:90].strftime("%m/%d/%Y"),
        amount=[f"{x:.3f}".replace(".", ",") for x in typed["amount"] + 1000],
    )
    expected = model.predict_proba(typed.assign(amount=typed["amount"] + 1000))[:, 1]
    assert score_file(path, written.to_dict("records")) == pytest.approx(expected, abs=1e-6)


def test_one_stray_cell_does_not_change_the_convention_of_a_file_unless_the_user_says_so(saved):
    model, path = saved
    rows = [CLEAN] * 50 + [CLEAN | {"when": "11/25/2023"}]
    with pytest.raises(DataError):
        score_file(path, rows)
    february = model.decide(CLEAN | {"when": dt.date(2023, 2, 11)})["probability"]
    assert score_file(path, rows, "--date-order", "mdy")[0] == pytest.approx(february, abs=1e-6)


def test_a_model_of_typed_dates_reads_only_text_that_has_one_meaning():
    X, y = payments()
    model = classifier().fit(X.assign(when=DAYS), y)
    expected = model.decide(CLEAN | {"when": dt.date(2023, 11, 25)})["probability"]
    spellings = ["25/11/2023", "11/25/2023", "25-Nov-23", "20231125", 45255]
    for found in model.decide([CLEAN | {"when": when} for when in spellings]):
        assert found["probability"] == pytest.approx(expected, abs=1e-6)
    with pytest.raises(DataError) as raised:
        model.decide([CLEAN | {"when": "25/11/2023"}, CLEAN])
    assert (raised.value.code, raised.value.column, raised.value.row) == (
        "ambiguous_value",
        "when",
        1,
    )


def test_a_long_id_keeps_its_digits_beside_a_float():
    ids = 2**60 + np.arange(N) % 3
    y = (np.random.default_rng(0).random(N) < np.where(ids % 3 == 2, 0.5, 0.05)).astype(int)
    model = classifier(roles={"id": "category"}).fit(pd.DataFrame({"id": ids}), y)
    row = {"id": 2**60 + 1}
    assert model.decide([row, {"id": 0.5}])[0] == model.decide(row)


@pytest.mark.parametrize("spelling", ["%Y%m%d", "%d/%m/%Y", "%d %b %Y"])
def test_times_are_read_alike_as_a_column_and_as_a_vector(spelling):
    X, y = payments()
    X = X.assign(when=DAYS.strftime(spelling))
    named = classifier(drop=["when"], label_delay="30d").fit(X, y, time="when")
    vector = classifier(drop=["when"], label_delay="30d").fit(X, y, time=X["when"])
    assert vector.summary_.metrics == named.summary_.metrics


def test_load_restores_the_parameters(tmp_path):
    model = classifier(drop=["shop"], prevalence=0.01, roles={"amount": "number"})
    model.fit(*payments()).save(tmp_path / "m.steelyard")
    found, given = load(tmp_path / "m.steelyard").get_params(), model.get_params()
    for name in ("model", "treatment", "drop", "prevalence", "roles", "random_state"):
        assert found[name] == given[name]


def test_load_restores_what_a_version_2_file_shows_of_its_parameters(tmp_path):
    with zipfile.ZipFile(Path(__file__).parent / "released" / "version-2.zip") as stored:
        found = load(stored.extract("classifier-history.steelyard", tmp_path)).get_params()
        pickled = pickle.loads(stored.read("classifier-history.pickle")).get_params()
    assert found["entities"] == pickled["entities"]
    assert pd.Timedelta(found["label_delay"]) == pd.Timedelta(pickled["label_delay"].upper())


def test_an_error_names_its_column_and_row(saved):
    with pytest.raises(DataError) as raised:
        saved[0].decide([CLEAN, CLEAN, CLEAN | {"amount": "many"}])
    error = raised.value
    assert (error.code, error.column, error.row) == ("other_type", "amount", 2)
    assert str(error).endswith(error.remedy.python)


def test_a_warning_names_its_column():
    X, y = payments()
    with pytest.warns(SteelyardWarning) as caught:
        classifier().fit(X.assign(row_id=range(len(y))), y)
    (unused,) = [w.message for w in caught if getattr(w.message, "code", "") == "unused_column"]
    assert unused.column == "row_id"
    assert "give it a role" in unused.remedy.python


def test_a_remedy_is_worded_for_each_interface(tmp_path):
    with pytest.raises(InvalidParameterError) as raised:
        classifier(entities=["shop"]).fit(*payments())
    assert "--" not in str(raised.value)
    assert "--time COL" in raised.value.notice.worded("command line")

    (tmp_path / "a.csv").write_text("when,x\n01/01/2023,1\n02/11/2023,2\n")
    with pytest.raises(DataError) as raised:
        read_table(tmp_path / "a.csv", ReadOptions())
    error = raised.value
    assert (error.code, error.column, error.row) == ("ambiguous_value", "when", 1)
    assert "date_order='dmy'" in str(error)
    assert "--date-order dmy" in error.notice.worded("command line")
