"""Compiled neighbour searches and mixtures. Only the modules named `*_loops` import Numba."""
