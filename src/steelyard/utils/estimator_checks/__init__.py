"""Test a sampler of your own against the conventions that steelyard's samplers follow.

Each check is called as ``check(name, estimator)``, and raises if the estimator fails it.
"""

from steelyard.utils.estimator_checks._containers import (
    check_sampler_get_feature_names_out,
    check_sampler_get_feature_names_out_pandas,
    check_samplers_2d_target,
    check_samplers_list,
    check_samplers_multiclass_ova,
    check_samplers_nan,
    check_samplers_pandas,
    check_samplers_pandas_sparse,
    check_samplers_preserve_dtype,
    check_samplers_sparse,
    check_samplers_string,
)
from steelyard.utils.estimator_checks._estimators import (
    check_classifier_on_multilabel_or_multioutput_targets,
    check_classifiers_with_encoded_labels,
    check_dataframe_column_names_consistency,
    check_param_validation,
)
from steelyard.utils.estimator_checks._sampling import (
    check_samplers_fit,
    check_samplers_fit_resample,
    check_samplers_one_label,
    check_samplers_sample_indices,
    check_samplers_sampling_strategy_fit_resample,
    check_target_type,
)
from steelyard.utils.estimator_checks._suite import (
    estimator_checks_generator,
    parametrize_with_checks,
)
from steelyard.utils.estimator_checks._support import sample_dataset_generator

__all__ = [
    "check_classifier_on_multilabel_or_multioutput_targets",
    "check_classifiers_with_encoded_labels",
    "check_dataframe_column_names_consistency",
    "check_param_validation",
    "check_sampler_get_feature_names_out",
    "check_sampler_get_feature_names_out_pandas",
    "check_samplers_2d_target",
    "check_samplers_fit",
    "check_samplers_fit_resample",
    "check_samplers_list",
    "check_samplers_multiclass_ova",
    "check_samplers_nan",
    "check_samplers_one_label",
    "check_samplers_pandas",
    "check_samplers_pandas_sparse",
    "check_samplers_preserve_dtype",
    "check_samplers_sample_indices",
    "check_samplers_sampling_strategy_fit_resample",
    "check_samplers_sparse",
    "check_samplers_string",
    "check_target_type",
    "estimator_checks_generator",
    "parametrize_with_checks",
    "sample_dataset_generator",
]
