"""The command that reruns the GUS paper, and the measures that its figures rest on."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score, matthews_corrcoef, roc_auc_score

from benchmarks.paper import __main__ as command
from benchmarks.paper import inference, single_models
from benchmarks.paper.cross_validation import measure
from benchmarks.paper.cube import cube_sample
from benchmarks.paper.sample_errors import errors_of, standardised
from benchmarks.paper.settings import QUICK


def write_table(path, n_rows, seed):
    X, y = make_classification(n_rows, 4, weights=[0.8], flip_y=0, random_state=seed)
    path.parent.mkdir(exist_ok=True)
    pl.DataFrame(X).with_columns(label=y).write_csv(path)


def results_in(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "results").iterdir()}


@pytest.mark.slow
def test_quick_mode_writes_every_part_and_resumes(tmp_path, monkeypatch):
    tiny = replace(QUICK, most_rows=150, large_rows=400, clustered_tables=1)
    monkeypatch.setattr(command, "QUICK", tiny)
    monkeypatch.setattr(single_models, "SAMPLERS", ("random", "GUS-guided", "all rows"))
    write_table(tmp_path / "tables" / "pima.csv", 140, seed=0)
    write_table(tmp_path / "more" / "large.csv", 400, seed=1)
    figures, out = tmp_path / "figures.csv", tmp_path / "out"
    figures.write_text("dataset,method,auc,f_measure,g_mean\npima,Under-RF,0.123,0.2,0.3\n")
    base = [
        str(tmp_path / "tables"),
        "--quick",
        "--jobs=1",
        f"--out={out}",
        f"--published={figures}",
    ]
    command.main([*base, f"--held-out={tmp_path / 'more'}"])
    pages = {path.stem: path.read_text(encoding="utf-8") for path in out.glob("*.md")}
    assert set(pages) == set(command.PARTS)
    assert all("\n|---|" in page and "nan" not in page for page in pages.values())
    assert "0 of 1 AUCs are within 0.02" in pages["comparison"]
    assert len(list(out.glob("*.png"))) == 4

    first = results_in(out)
    lost = min(name for name in first if name.startswith("cross-validate-pima-EasyEnsemble-0-"))
    (out / "results" / lost).unlink()
    command.main([*base, "--parts=comparison"])
    assert {name for name, _ in results_in(out).items() - first.items()} == {lost}
    assert (out / "comparison.md").read_text(encoding="utf-8") == pages["comparison"]

    write_table(tmp_path / "tables" / "pima.csv", 140, seed=2)
    command.main([*base, "--parts=comparison"])
    assert (out / "comparison.md").read_text(encoding="utf-8") != pages["comparison"]


def test_a_folder_without_tables_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        command.main([str(tmp_path), f"--out={tmp_path}"])
    assert "is not a folder with CSV or Parquet files" in capsys.readouterr().err


def test_each_protocol_measures_its_own_threshold():
    rng = np.random.default_rng(0)
    truth = (np.arange(40) < 10).astype(int)
    scores = (rng.random(40) * 0.7 + 0.2 * truth).round(1)
    measured = measure(truth, scores, scores > 0.25)
    best = max(matthews_corrcoef(truth, scores >= cut) for cut in set(scores))
    assert measured["auc"] == pytest.approx(roc_auc_score(truth, scores))
    assert measured["f1 fixed"] == pytest.approx(f1_score(truth, scores > 0.5))
    assert measured["f1 inner"] == pytest.approx(f1_score(truth, scores > 0.25))
    assert measured["mcc test"] == pytest.approx(best)


def test_the_cube_keeps_size_chances_and_means():
    rng = np.random.default_rng(0)
    Z = standardised(rng.normal(size=(24, 1)))
    samples = np.array([cube_sample(Z, 8, rng) for _ in range(400)])
    assert samples.shape == (400, 8)
    assert np.abs(np.bincount(samples.ravel()) - 400 / 3).max() < 4 * np.sqrt(400 * 2 / 9)
    assert Z[samples].mean(axis=1).std() < 0.5 * np.sqrt(1 / 8 - 1 / 24)


def test_errors_of_shape_are_scipys():
    Z = standardised(np.random.default_rng(0).normal(size=(50, 1)).round(1))
    samples = [np.arange(10), np.arange(20, 30)]
    ks, energy = np.transpose([errors_of(Z, [rows])[2:] for rows in samples])
    assert_allclose(ks, [stats.ks_2samp(Z[:, 0], Z[rows, 0]).statistic for rows in samples])
    factors = energy / [stats.energy_distance(Z[:, 0], Z[rows, 0]) for rows in samples]
    assert factors[0] == pytest.approx(factors[1])


def test_ranks_and_the_critical_difference():
    ranking = inference.rank(np.tile([0.9, 0.7, 0.8, 0.6], (14, 1)))
    assert ranking.mean_ranks.tolist() == [1, 3, 2, 4]
    assert ranking.p_value == pytest.approx(stats.chi2.sf(14 * 3, 3))
    # The studentised range of 4 means is 3.633 at 5%.
    assert ranking.critical_difference == pytest.approx(3.633 * np.sqrt(20 / 168), abs=1e-3)
