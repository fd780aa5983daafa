"""scikit-learn's pipeline, with what resampling needs added and nothing else replaced."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

from sklearn import pipeline as plain
from sklearn.base import clone
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_memory

from steelyard._core.delegation import routing_enabled, settings_in
from steelyard._core.params import BOOLEAN, NONE, Rule, check_params, has_methods, instance, integer
from steelyard._core.tables import collected
from steelyard._sampling.planned import refuse_lost_weights
from steelyard.exceptions import InvalidParameterError, Remedy
from steelyard.pipeline._correction import fit_corrected
from steelyard.pipeline._routing import (
    DEFAULT_TRANSFORM_INPUT,
    ROW_ARGUMENTS,
    Arguments,
    build_router,
    is_row_argument,
    route,
)
from steelyard.pipeline._rows import StepOutput, resample
from steelyard.pipeline._steps import check_steps, is_passthrough, is_sampler, resamples

_RULES = {
    "steps": Rule(
        "a list of one or more (name, step) pairs",
        lambda steps: (
            isinstance(steps, list | tuple)
            and len(steps) > 0
            and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in steps)
        ),
    ),
    "transform_input": instance("a list of names", list, tuple) | NONE,
    "memory": instance("a folder's path as text", str) | has_methods("cache") | NONE,
    "verbose": BOOLEAN | integer(0),
}


def _applies(method: str) -> Callable[[Pipeline], bool]:
    return lambda pipeline: hasattr(pipeline._without_samplers(), method)


def _is_history(key: str) -> bool:
    return key.rpartition("__")[2] == "history"


def _ends_in_rows(pipeline: Pipeline) -> bool:
    last = pipeline.steps[-1][1] if pipeline.steps else None
    return is_passthrough(last) or hasattr(last, "fit_resample")


class Pipeline(plain.Pipeline):
    """A chain of transformers and samplers, and a final estimator.

    Samplers change the rows in `fit`, `fit_transform`, `fit_predict` and `fit_resample`. Every
    other method skips them, so the rows that are predicted or scored are never resampled. A step's
    `sample_weight`, `groups` and `time` are given for the rows of `X`, and follow those rows. The
    last step's `history` is transformed as `X` is.

    `InformedUnderSampler` and `DenseWeight` also weight the rows. `fit` multiplies the model's
    `sample_weight` by those weights, or gives LightGBM the equivalent log-odds offsets.

    Parameters
    ----------
    steps : list of (name, step)
        Each step but the last is a transformer, a sampler (anything with `fit_resample`), a
        pipeline of those, or "passthrough". The last may be any estimator.
    transform_input : list or tuple of str, optional
        Arguments of `fit`, such as a validation set, to pass through the transformers before the
        step that asks for them. They are not resampled. Needs metadata routing. The default is
        scikit-learn's, which is ``("X_val",)`` from its version 1.10.
    memory : str or joblib.Memory, optional
        Where to cache every fitted step but the last. Steps are then cloned before they are
        fitted, so read their results from the pipeline.
    verbose : bool, default=False
        Whether to print the time that each step takes to fit.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from steelyard.under_sampling import RandomUnderSampler
    >>> X, y = make_classification(200, weights=[0.9], flip_y=0, random_state=0)
    >>> model = Pipeline([("cut", RandomUnderSampler()), ("bayes", GaussianNB())]).fit(X, y)
    >>> model["bayes"].class_count_
    array([19., 19.])
    >>> len(model.predict(X))
    200
    """

    steps: list[tuple[str, Any]]

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit each step on the output of the one before.

        Parameters
        ----------
        X, y
            Anything that the first step takes.
        **params
            `step__name=value` goes to that step. With metadata routing on, `name=value` goes to
            every step that requests it.

        Returns
        -------
        self
        """
        X = collected(X)
        if not self._needs_resampling() and not any(map(_is_history, params)):
            return super().fit(X, y, **params)
        rows, arguments = self._fit_head("fit", X, y, params)
        last = self.steps[-1][1]
        with self._timed(len(self) - 1):
            if rows.weights is not None and hasattr(last, "predict"):
                fit_corrected(last, rows, arguments.get("fit", {}))
            elif not is_passthrough(last):
                fit = last.fit if hasattr(last, "fit") else last.fit_resample
                fit(rows.X, rows.y, **arguments.get("fit", {}))
        return self

    @available_if(_applies("fit_transform"))
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit every step, and return the last one's output: the resampled rows, not those of X."""
        X = collected(X)
        if not self._needs_resampling():
            return super().fit_transform(X, y, **params)
        return self._fit_through(X, y, params).X

    @available_if(_applies("fit_predict"))
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit every step, and return the last one's `fit_predict` of the resampled rows."""
        X = collected(X)
        if not self._needs_resampling():
            return super().fit_predict(X, y, **params)
        refuse_lost_weights(self, "fit_predict")
        rows, arguments = self._fit_head("fit_predict", X, y, params)
        with self._timed(len(self) - 1):
            return self[-1].fit_predict(rows.X, rows.y, **arguments.get("fit_predict", {}))

    @available_if(_ends_in_rows)
    def fit_resample(self, X: Any, y: Any = None, **params: Any) -> tuple[Any, ...]:
        """Fit every step and return the rows, if the last step is a sampler or "passthrough".

        Returns
        -------
        tuple
            `X` and `y`; then whichever of `sample_weight` and `groups` was given under that plain
            name, resampled; then anything else that the last sampler returned. If a sampler
            weights its rows, the weights of those returned are in `sample_weight_`.
        """
        X = collected(X)
        check_params(self, _RULES)
        carried = {name: params[name] for name in ROW_ARGUMENTS if params.get(name) is not None}
        wanted = build_router(self).consumes("fit_transform", carried) if routing_enabled() else ()
        params = {
            key: it for key, it in params.items() if key not in ROW_ARGUMENTS or key in wanted
        }
        rows, arguments = self._fit_head("fit_transform", X, y, params)
        last = self.steps[-1][1]
        with self._timed(len(self) - 1):
            rows = rows.then(_fit_step(last, rows.X, rows.y, arguments, as_sampler=True)[1])
        if rows.weights is not None:
            self.sample_weight_ = rows.weights
        # A last sampler that was handed weights or groups has already returned them.
        handed = [name for name in carried if name in arguments.get("fit", {})]
        if len(handed) == len(carried):
            return rows.X, rows.y, *rows.extras
        own = [rows.carry(name, values) for name, values in carried.items()]
        return rows.X, rows.y, *own, *rows.extras[len(handed) :]

    @available_if(_applies("predict"))
    def predict(self, X: Any, **params: Any) -> Any:
        """Transform `X`, skipping the samplers, and call the last step's `predict`."""
        return self._without_samplers().predict(collected(X), **self._with_history(params))

    @available_if(_applies("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> Any:
        """Transform `X`, skipping the samplers, and call the last step's `predict_proba`."""
        return self._without_samplers().predict_proba(collected(X), **self._with_history(params))

    @available_if(_applies("predict_log_proba"))
    def predict_log_proba(self, X: Any, **params: Any) -> Any:
        """Transform `X`, skipping the samplers, and call the last step's `predict_log_proba`."""
        return self._without_samplers().predict_log_proba(
            collected(X), **self._with_history(params)
        )

    @available_if(_applies("decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Any:
        """Transform `X`, skipping the samplers, and call the last step's `decision_function`."""
        return self._without_samplers().decision_function(
            collected(X), **self._with_history(params)
        )

    @available_if(_applies("score_samples"))
    def score_samples(self, X: Any) -> Any:
        """Transform `X`, skipping the samplers, and call the last step's `score_samples`."""
        return self._without_samplers().score_samples(collected(X))

    @available_if(_applies("score"))
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        """Transform `X`, skipping the samplers, and call the last step's `score`."""
        return self._without_samplers().score(
            collected(X), y, sample_weight=sample_weight, **params
        )

    @available_if(_applies("transform"))
    def transform(self, X: Any, **params: Any) -> Any:
        """Apply every transformer, skipping the samplers."""
        return self._without_samplers().transform(collected(X), **params)

    @available_if(_applies("inverse_transform"))
    def inverse_transform(self, Xt: Any, **params: Any) -> Any:
        """Undo every transformer, last to first, skipping the samplers."""
        return self._without_samplers().inverse_transform(Xt, **params)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the columns that `transform` gives."""
        steps = [
            (name, step)
            for name, step in self.steps
            if hasattr(step, "get_feature_names_out") or not is_sampler(step)
        ]
        return plain.Pipeline(steps).get_feature_names_out(input_features)

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where each method sends metadata. A sampler's requests are those of its `fit`."""
        # Without a sampler scikit-learn does the fitting, and expects routes of its own.
        return build_router(self) if resamples(self) else super().get_metadata_routing()

    def _without_samplers(self) -> plain.Pipeline:
        """The same fitted steps in a plain pipeline, which does all that comes after fitting."""
        steps = [(name, "passthrough" if is_sampler(step) else step) for name, step in self.steps]
        return plain.Pipeline(steps)

    def _with_history(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self._past(it) if _is_history(key) else it for key, it in params.items()}

    def _past(self, history: Any) -> Any:
        """Return a `history` with its rows transformed, as the last step gets those of `X`."""
        if not (isinstance(history, tuple | list) and len(history) == 2):
            return history
        rows, labels = history
        for _, step in self._without_samplers().steps[:-1]:
            rows = rows if is_passthrough(step) else step.transform(rows)
        return rows, labels

    def _refuse_resampled_history(self) -> None:
        has_entities = any(
            name == "entities" and it is not None for name, it in settings_in(self[-1])
        )
        if has_entities and any(resamples(step) for _, step in self.steps[:-1]):
            raise InvalidParameterError(
                "A sampler before a model with entities would change the history that it learns.",
                code="resampled_history",
                remedy=Remedy("Give the sampler to RareEventClassifier as its treatment."),
            )

    def _needs_resampling(self) -> bool:
        check_params(self, _RULES)
        return resamples(self)

    def _fit_through(self, X: Any, y: Any, params: Mapping[str, Any]) -> StepOutput:
        rows, arguments = self._fit_head("fit_transform", X, y, params)
        with self._timed(len(self) - 1):
            return rows.then(_fit_step(self.steps[-1][1], rows.X, rows.y, arguments)[1])

    def _fit_head(
        self, method: str, X: Any, y: Any, params: Mapping[str, Any]
    ) -> tuple[StepOutput, Arguments]:
        """Fit all but the last step. Return the rows and the arguments that the last one gets."""
        check_params(self, _RULES)
        check_steps(self, Pipeline)
        self._refuse_resampled_history()
        self.steps = list(self.steps)
        routed = route(self, method, params)
        memory = check_memory(self.memory)
        caching = getattr(memory, "location", True) is not None
        rows = StepOutput(X, y)
        for position, (name, step) in enumerate(self.steps[:-1]):
            with self._timed(position):
                if is_passthrough(step):
                    continue
                rows = rows.for_step(step)
                arguments = self._arguments_for(position, routed[name], rows, params)
                if caching:
                    step, output = memory.cache(_fit_step)(clone(step), rows.X, rows.y, arguments)
                else:
                    step, output = _fit_step(step, rows.X, rows.y, arguments)
                self.steps[position] = name, step
                rows = rows.then(output)
        if not is_passthrough(last := self.steps[-1][1]):
            rows = rows.for_step(last)
        return rows, self._arguments_for(len(self) - 1, routed[self.steps[-1][0]], rows, params)

    def _arguments_for(
        self, position: int, routed: Arguments, rows: StepOutput, params: Mapping[str, Any]
    ) -> Arguments:
        """A step's arguments, brought in line with what the steps before it did to the rows."""

        def aligned(key: str, value: Any) -> Any:
            if position and routing_enabled() and key in (self.transform_input or ()):
                return _transformed(self[:position], value, params)
            if _is_history(key) and position == len(self) - 1:
                return self._past(value)
            return rows.carry(key, value) if is_row_argument(key, self[position]) else value

        return {
            method: {key: aligned(key, value) for key, value in arguments.items()}
            for method, arguments in routed.items()
        }

    @contextmanager
    def _timed(self, position: int) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self.verbose:
            message = (
                f" (step {position + 1} of {len(self)}) Processing {self.steps[position][0]},"
                f" total={time.perf_counter() - start:6.1f}s"
            )
            print(f"[Pipeline] {message:.>59}")


def _fit_step(
    step: Any, X: Any, y: Any, arguments: Arguments, as_sampler: bool = False
) -> tuple[Any, StepOutput]:
    """Fit one step. It is returned with its output, as a cache hands back a copy."""
    if is_passthrough(step):
        return step, StepOutput(X, y)
    if isinstance(step, Pipeline) and (as_sampler or resamples(step)):
        return step, step._fit_through(X, y, arguments.get("fit_transform", {}))
    if as_sampler or is_sampler(step):
        return step, resample(step, X, y, arguments.get("fit", {}))
    if hasattr(step, "fit_transform"):
        return step, StepOutput(step.fit_transform(X, y, **arguments.get("fit_transform", {})), y)
    step.fit(X, y, **arguments.get("fit", {}))
    return step, StepOutput(step.transform(X, **arguments.get("transform", {})), y)


def _transformed(head: Pipeline, value: Any, params: Mapping[str, Any]) -> Any:
    if isinstance(value, tuple):
        return tuple(_transformed(head, table, params) for table in value)
    wanted = build_router(head).consumes("transform", params)
    return head.transform(value, **{name: params[name] for name in wanted})


def make_pipeline(
    *steps: Any,
    memory: Any = None,
    transform_input: Sequence[str] | None = DEFAULT_TRANSFORM_INPUT,
    verbose: bool = False,
) -> Pipeline:
    """Build a `Pipeline` whose steps are named after their classes, in lower case.

    Parameters
    ----------
    *steps : estimators
        Transformers and samplers, then the final estimator.
    memory, transform_input, verbose
        As in `Pipeline`.

    Returns
    -------
    Pipeline

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from steelyard.over_sampling import SMOTE
    >>> make_pipeline(SMOTE(), GaussianNB())
    Pipeline(steps=[('smote', SMOTE()), ('gaussiannb', GaussianNB())])
    """
    named = plain.make_pipeline(*steps).steps
    return Pipeline(named, transform_input=transform_input, memory=memory, verbose=verbose)
