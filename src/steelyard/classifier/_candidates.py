"""The pairs of a model and a treatment that are tried."""

from __future__ import annotations

from dataclasses import dataclass

from steelyard._core.arrays import Indices
from steelyard._params import did_you_mean
from steelyard._recipes.registry import METHODS, find_method
from steelyard.exceptions import InvalidParameterError

STAGED = ("easy", "cascade", "self-paced")
FORESTS = ("forest", "extra-trees", "rotation-trees")
MODELS = (
    *("auto", "lightgbm", "deep-lightgbm"),
    *("logistic", "spline-logistic", "kernel-logistic", "neural-net"),
    *FORESTS,
)
TREATMENTS = (
    "auto",
    "none",
    "weights",
    "balanced-forest",
    *STAGED,
    *(method.name for method in METHODS.values() if method.resamples),
)


@dataclass(frozen=True)
class Candidate:
    model: str
    treatment: str = "none"
    ratio: float | None = None  # For a sampler; by default it balances the classes.

    @property
    def name(self) -> str:
        return self.model if self.treatment == "none" else f"{self.model} + {self.treatment}"


# Under a time budget they are tried in this order, so unlike ones come first.
_UNTREATED = (
    "lightgbm",
    "logistic",
    "rotation-trees",
    "neural-net",
    "deep-lightgbm",
    "extra-trees",
    "forest",
    "spline-logistic",
)
_TREATED = (
    Candidate("forest", "balanced-forest"),
    Candidate("extra-trees", "self-paced"),
    Candidate("lightgbm", "weights"),
    Candidate("lightgbm", "gus", 0.25),
)


def make_candidates(model: str, treatment: str, counts: Indices) -> list[Candidate]:
    if model not in MODELS:
        raise InvalidParameterError(
            f"There is no model {model!r}.{did_you_mean(model, MODELS)} The models are "
            f"{', '.join(MODELS)}."
        )
    treatment = treatment if treatment == "auto" else find_method(treatment).name
    if treatment not in TREATMENTS:
        hint = "Use goal='prior' for that" if treatment == "threshold" else "Choose another"
        raise InvalidParameterError(
            f"{treatment} cannot be used as a treatment here. {hint}; the treatments are "
            f"{', '.join(TREATMENTS)}."
        )
    models: tuple[str, ...] = _UNTREATED if model == "auto" else (model,)
    if treatment == "balanced-forest":
        models = tuple(name for name in models if name in FORESTS)
        if not models:
            raise InvalidParameterError(
                f"balanced-forest needs a forest, not {model}. Use 'easy' for any other model."
            )
    if treatment != "auto":
        return [Candidate(name, treatment) for name in models]
    treated = list(_TREATED)
    if model != "auto":
        forest = model in FORESTS
        treated = [Candidate(model, "weights"), Candidate(model, "gus", 0.25)]
        treated += [Candidate(model, "balanced-forest"), Candidate(model, "self-paced")] * forest
    have = counts.min() / counts.max()
    # With classes that are nearly even already, a treatment only repeats the untreated model.
    return [*map(Candidate, models), *(c for c in treated if have < (c.ratio or 0.5) / 2)]
