"""The checked inputs of a fit, the splits of their rows, and the one cross-fit over them."""
