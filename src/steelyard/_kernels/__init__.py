"""Compiled loops. Modules named `*_loops` import Numba, so the others import them on first use."""
