from types import SimpleNamespace

import numpy as np
import pytest

import steelyard
from steelyard import multilabel, regression
from steelyard.exceptions import raise_isinstance_error
from steelyard.utils import Substitution
from steelyard.utils.deprecation import deprecate_parameter
from steelyard.utils.testing import all_estimators
from tests.tables import SAMPLERS


def test_substitution_fills_by_name_or_by_position():
    assert Substitution(a=1)(type("T", (), {"__doc__": "{a} row"})).__doc__ == "1 row"
    assert Substitution(2)(type("T", (), {"__doc__": "{} rows"})).__doc__ == "2 rows"
    assert Substitution(a=1)(lambda: None).__doc__ is None
    with pytest.raises(ValueError, match="one of the two"):
        Substitution(1, a=1)


def test_a_deprecated_argument_warns_and_hands_over_its_value():
    sampler = SimpleNamespace(old=3, new=5)
    with pytest.warns(FutureWarning, match=r"'old' is deprecated from 0\.9 .* 0\.11\. Use 'new'"):
        deprecate_parameter(sampler, "0.9", "old", "new")
    assert sampler.new == 3
    with pytest.raises(ValueError, match="a version such as"):
        deprecate_parameter(sampler, "soon", "old")


@pytest.mark.filterwarnings("error")
def test_an_unused_deprecated_argument_changes_nothing():
    sampler = SimpleNamespace(old=None, new=5)
    deprecate_parameter(sampler, "0.9", "old", "new")
    assert sampler.new == 5


def test_all_estimators_filters_by_kind():
    assert list(dict(all_estimators("sampler"))) == sorted([*SAMPLERS, "FunctionSampler"])
    both = dict(all_estimators(["sampler", "classifier"]))
    assert {"SMOTE", "RUSBoostClassifier", "ThresholdClassifier"} <= set(both)
    others = set(dict(all_estimators())) - set(both)
    assert others - {*multilabel.__all__, *regression.__all__} == {
        "Pipeline",
        "ValueDifferenceMetric",
    }
    assert {"MLSMOTE", "SMOGN"} <= others
    with pytest.raises(ValueError, match="type_filter"):
        all_estimators("regressor")


def test_the_error_for_a_wrong_type_names_both_types():
    with pytest.raises(ValueError, match=r"k must be .*int.* float"):
        raise_isinstance_error("k", [int], 1.5)


@pytest.mark.parametrize(("github", "line"), [(False, "{}: {}"), (True, "* {}: `{}`")])
def test_show_versions(capsys, github, line):
    steelyard.show_versions(github=github)
    shown = capsys.readouterr().out
    assert line.format("steelyard", steelyard.__version__) in shown
    assert line.format("numpy", np.__version__) in shown
    assert shown.startswith("<details>") == github
