"""The class to derive an over-sampler from."""

from steelyard.base import BaseSampler

__all__ = ["BaseOverSampler"]


class BaseOverSampler(BaseSampler):
    """A sampler whose `sampling_strategy_` gives the rows to add to each class."""

    _sampling_type = "over-sampling"
