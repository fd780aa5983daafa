"""From a raw table to what a model can learn from, and what is suspect in it."""
