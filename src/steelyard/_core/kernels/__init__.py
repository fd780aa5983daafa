"""Compiled loops that several areas share. Only the modules named `*_loops` import Numba."""
