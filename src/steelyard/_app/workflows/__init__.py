"""The commands as functions. Each returns a result with `to_dict()`, and prints nothing."""
