"""The compiled loops of the history features."""
