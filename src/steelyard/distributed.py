"""Resampling of partitioned tables, in this process or on a Dask cluster.

There is nothing here to import: pass a Dask data frame or array to a sampler's `fit_resample`.
"""

__all__: list[str] = []
