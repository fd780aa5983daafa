"""Dask collections and clusters. No other package imports Dask."""
