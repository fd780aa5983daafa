import io
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from steelyard import FunctionSampler
from steelyard.exceptions import SteelyardError, SteelyardWarning
from steelyard.over_sampling import SMOTE, RandomOverSampler
from steelyard.pipeline import make_pipeline
from steelyard.plot import ClassBalanceDisplay, ConfusionMatrixDisplay, ResamplingDisplay, _text
from steelyard.under_sampling import RandomUnderSampler

X, y = np.random.default_rng(0).normal(size=(60, 2)), np.array(["ok"] * 50 + ["bad"] * 10)


def rows(points):
    return set(map(tuple, np.asarray(points)))


def render(display):
    """A glyph that no font has is a warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        display.figure_.savefig(io.BytesIO(), dpi=30)


def test_class_balance():
    display = ClassBalanceDisplay.from_labels(["a"] * 3 + ["b"] * 99_997, log=True)
    assert [bar.get_width() for bar in display.bars_] == [99_997, 3]
    assert display.text_[1].get_text() == "3 (0.0030%)"


def test_confusion_matrix_is_shaded_by_the_true_class():
    display = ConfusionMatrixDisplay.from_predictions(
        ["a", "a", "b", "b"], ["a", "b", "b", "c"], sample_weight=[900, 100, 3, 1]
    )
    assert display.confusion_matrix.tolist() == [[900, 100, 0], [0, 3, 1], [0, 0, 0]]
    assert display.im_.get_array().tolist() == [[0.9, 0.1, 0], [0, 0.75, 0.25], [0, 0, 0]]
    assert display.text_[1, 1].get_text() == "3\n75.0%"


def test_kept_and_dropped_rows_are_the_samplers():
    sampler = RandomUnderSampler(random_state=0)
    display = ResamplingDisplay.from_sampler(sampler, X, y)
    assert not hasattr(sampler, "plan_")
    output = rows(sampler.fit_resample(X, y)[0])
    assert rows(display.after_["ok", "dropped"].get_offsets()) == rows(X) - output
    assert rows(display.after_["ok", "kept"].get_offsets()) == rows(X[:50]) & output
    assert rows(display.before_["bad"].get_offsets()) == rows(X[50:])


def test_synthetic_rows_are_the_new_ones():
    sampler, ax = RandomOverSampler(shrinkage=1, random_state=0), plt.subplots()[1]
    display = ResamplingDisplay.from_sampler(sampler, X, y, ax=ax)
    new = rows(sampler.fit_resample(X, y)[0]) - rows(X)
    assert rows(display.after_["bad", "synthetic"].get_offsets()) == new
    assert display.ax_ is ax


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_rows_are_matched_where_a_sampler_gives_no_account(container):
    def resample(X, y):
        X = sparse.csr_array(X).toarray()
        return np.vstack([X[5:], X[-1], X[-1] + 1]), [*y[5:], "bad", "bad"]

    display = ResamplingDisplay.from_sampler(FunctionSampler(func=resample), container(X), y)
    assert display.counts == {
        "bad": {"kept": 10, "dropped": 0, "repeated": 1, "synthetic": 1},
        "ok": {"kept": 45, "dropped": 5, "repeated": 0, "synthetic": 0},
    }


def test_a_pipeline_of_samplers():
    steps = make_pipeline(SMOTE(sampling_strategy=0.5), RandomUnderSampler())
    counts = ResamplingDisplay.from_sampler(steps, X, y).counts
    assert (counts["bad"]["synthetic"], counts["ok"]["dropped"]) == (15, 25)


def test_a_raw_table_is_drawn_on_components_or_named_columns():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "shop": ["x", "y", None] * 20})
    display = ResamplingDisplay.from_sampler(RandomOverSampler(), table, y, max_points=20)
    assert display.ax_[0].get_xlabel().startswith("Component 1")
    assert len(display.before_["ok"].get_offsets()) == 20
    named = ResamplingDisplay.from_sampler(RandomOverSampler(), table, y, columns=["b", "a"])
    assert rows(named.before_["bad"].get_offsets()) == rows(X[50:, ::-1])
    with pytest.raises(SteelyardError, match="'shop', which holds no numbers"):
        ResamplingDisplay.from_sampler(RandomOverSampler(), table, y, columns=["a", "shop"])


def test_names_stay_text():
    labels = np.where(y == "ok", r"$\nonsense{$", "_hidden\x1b")
    display = ResamplingDisplay.from_sampler(RandomUnderSampler(), X, labels)
    render(display)
    entries = [text.get_text() for text in display.ax_[0].get_legend().get_texts()]
    assert entries == [r"\$\nonsense{\$ (50)", r" _hidden\x1b (10)"]


def test_chinese_labels_get_a_font_and_settings_are_left_alone():
    if not _text._installed():
        pytest.skip("needs a Chinese font")
    labels, settings = np.where(y == "ok", "正常", "欺诈"), dict(plt.rcParams)
    render(ClassBalanceDisplay.from_labels(labels))
    render(ConfusionMatrixDisplay.from_predictions(labels, labels))
    render(ResamplingDisplay.from_sampler(RandomUnderSampler(), X, labels))
    assert dict(plt.rcParams) == settings


def test_says_which_font_to_install(monkeypatch):
    monkeypatch.setattr(_text, "_installed", dict)
    with pytest.warns(SteelyardWarning, match="fonts-noto-cjk"):
        ClassBalanceDisplay.from_labels(["正常", "欺诈"])
