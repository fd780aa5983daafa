"""Goals, and the decision rules that meet them."""
