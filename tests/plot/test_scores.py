import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from steelyard import compare
from steelyard.calibration import calibration_table
from steelyard.exceptions import SteelyardError
from steelyard.plot import (
    CalibrationDisplay,
    ComparisonDisplay,
    CostDisplay,
    NetBenefitDisplay,
    PrecisionRecallDisplay,
    RocCurveDisplay,
    ThresholdDisplay,
)


@pytest.fixture(scope="module")
def study(scored):
    y, scores, _ = scored
    quick = {"model": "logistic", "repeats": 2, "tune": False, "n_jobs": 1, "random_state": 0}
    return compare(scores[:, None], y, methods=["weights", "threshold"], metric="recall", **quick)


def test_precision_recall_matches_scikit_learn(scored):
    y, scores, weights = scored
    display = PrecisionRecallDisplay.from_predictions(y, scores, sample_weight=weights)
    precision, recall, _ = metrics.precision_recall_curve(y, scores, sample_weight=weights)
    np.testing.assert_allclose(display.precision, precision[-2::-1])
    np.testing.assert_allclose(display.line_.get_xdata(), recall[::-1])
    assert display.chance_level_.get_ydata()[0] == pytest.approx(np.average(y, weights=weights))


def test_roc_matches_scikit_learn(scored):
    y, scores, _ = scored
    fpr, tpr, _ = metrics.roc_curve(y, scores, drop_intermediate=False)
    line = RocCurveDisplay.from_predictions(y, scores).line_
    np.testing.assert_allclose(line.get_xydata(), np.column_stack([fpr, tpr]))


def test_a_long_curve_is_thinned_and_keeps_its_area():
    rng = np.random.default_rng(0)
    y = rng.random(100_000) < 0.002
    scores = rng.normal(size=len(y)) + 2 * y
    display = RocCurveDisplay.from_predictions(y, scores)
    assert len(display.fpr) < 6000
    area = metrics.auc(display.fpr, display.tpr)
    assert area == pytest.approx(metrics.roc_auc_score(y, scores), abs=1e-3)


def test_metrics_against_the_threshold(scored):
    y, scores, _ = scored
    display = ThresholdDisplay.from_predictions(y, scores, threshold=0.2)
    for at in (3, 20, 40):
        flags = scores > display.thresholds[at]
        assert display.values["f1"][at] == pytest.approx(metrics.f1_score(y, flags))
        drawn = display.lines_["mcc"].get_ydata()[at]
        assert drawn == pytest.approx(metrics.matthews_corrcoef(y, flags))
    assert display.threshold_line_.get_xdata()[0] == 0.2


def test_least_cost_is_that_of_a_full_search(scored):
    y, scores, _ = scored

    def cost(cut):
        return 2 * ((scores > cut) & (y == 0)).sum() + 9 * ((scores <= cut) & (y == 1)).sum()

    display = CostDisplay.from_predictions(y, scores, false_alarm=2, miss=9)
    assert display.least_cost == cost(display.best_threshold) == min(map(cost, [-1, *set(scores)]))
    assert display.plot().costs.tolist() == list(map(cost, display.thresholds))


def test_net_benefit_follows_its_definition(scored):
    y, scores, _ = scored
    display = NetBenefitDisplay.from_predictions(y, scores)
    expected = [
        np.mean((scores > cut) * np.where(y, 1, -cut / (1 - cut))) for cut in display.thresholds
    ]
    np.testing.assert_allclose(display.net_benefit, expected, atol=1e-12)


def test_calibration_gives_exact_intervals():
    y, scores = [1] * 5 + [0] * 95 + [1] * 12 + [0] * 28, [0.1] * 100 + [0.6] * 40
    display = CalibrationDisplay.from_predictions(y, scores)
    np.testing.assert_allclose(display.line_.get_xydata(), [[0.1, 0.05], [0.6, 0.3]])
    expected = [binomtest(*band).proportion_ci() for band in ((5, 100), (12, 40))]
    np.testing.assert_allclose(np.column_stack([display.low, display.high]), expected)


def test_curves_on_one_axes_differ_in_more_than_colour(scored):
    y, scores, _ = scored
    ax = plt.subplots()[1]
    first, second = (RocCurveDisplay.from_predictions(y, scores, ax=ax, name=n) for n in "ab")
    assert first.ax_ is ax
    assert first.chance_level_ is second.chance_level_
    assert first.line_.get_color() != second.line_.get_color()
    assert first.line_.get_linestyle() != second.line_.get_linestyle()
    assert RocCurveDisplay.from_predictions(y, scores, c="red").line_.get_color() == "red"


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_an_estimator_is_asked_for_the_rare_class(scored, model):
    y, scores, _ = scored
    labels, X = np.array(["usual", "odd"])[y], scores[:, None]
    display = RocCurveDisplay.from_estimator(model.fit(X, labels), X, labels)
    assert display.pos_label == "odd"
    assert display.roc_auc == pytest.approx(metrics.roc_auc_score(y, scores))


def test_a_study_gives_each_row_once(study, scored):
    display = CostDisplay.from_study(study, "weights", false_alarm=1, miss=1)
    assert (display.costs[0], display.costs[-1]) == (scored[0].sum(), (scored[0] == 0).sum())


def test_comparison_draws_the_intervals_and_findings(study):
    display = ComparisonDisplay.from_study(study)
    drawn = [segment[:, 0].tolist() for segment in display.ranges_.get_segments()]
    assert drawn == [[r.metrics["recall"].low, r.metrics["recall"].high] for r in study]
    assert display.points_["weights"].get_marker() == "^"
    gaps = ComparisonDisplay.from_study(study, difference=True)
    assert gaps.points_["weights"].get_xdata()[0] == study["weights"].difference.mean
    assert ComparisonDisplay.from_study(study, "roc_auc").findings == {}


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda s: RocCurveDisplay.from_predictions([0, 1, 2], [1, 2, 3]), "pos_label"),
        (lambda s: RocCurveDisplay.from_predictions([0, 0], [1, 2]), "2 classes"),
        (lambda s: RocCurveDisplay.from_predictions([0, 1], [1, np.nan]), "missing"),
        (lambda s: RocCurveDisplay.from_predictions([0, 1], [1, 2], ax="left"), "Axes"),
        (lambda s: CalibrationDisplay.from_predictions([0, 1], [-1, 2]), "from 0 to 1"),
        (lambda s: CalibrationDisplay.from_estimator(LinearSVC(), [[0]], [0, 1]), "predict_proba"),
        (lambda s: CostDisplay.from_predictions([0, 1], [1, 2]), "false_alarm=1"),
        (lambda s: ThresholdDisplay.from_study(s, metrics=["auc"]), "'g_mean'"),
        (lambda s: RocCurveDisplay.from_study(s, "wieghts"), "'weights'"),
        (lambda s: ComparisonDisplay.from_study(s, "f1", difference=True), "metric='f1'"),
    ],
)
def test_bad_input_is_explained(study, draw, message):
    with pytest.raises(SteelyardError, match=message):
        draw(study)


def test_calibration_has_the_bins_of_the_table():
    rng = np.random.default_rng(0)
    scores = rng.beta(0.3, 6, 4000)
    y = rng.random(4000) < scores
    display, table = CalibrationDisplay.from_predictions(y, scores), calibration_table(y, scores)
    assert display.mean_score.tolist() == [row["predicted"] for row in table]
    assert display.observed.tolist() == [row["observed"] for row in table]
