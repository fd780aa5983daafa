"""The classes to derive an under-sampler from."""

from steelyard.base import BaseSampler

__all__ = ["BaseCleaningSampler", "BaseUnderSampler"]


class BaseUnderSampler(BaseSampler):
    """A sampler whose `sampling_strategy_` gives the rows to keep in each class."""

    _sampling_type = "under-sampling"


class BaseCleaningSampler(BaseSampler):
    """A sampler that may remove any number of rows from the classes in `sampling_strategy_`."""

    _sampling_type = "clean-sampling"
