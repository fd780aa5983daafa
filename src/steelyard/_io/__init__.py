"""Reads tables as people save them, and writes them. `steelyard.io` is its public face."""
