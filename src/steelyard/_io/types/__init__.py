"""Decide how each column of text is to be read, and read it so."""
