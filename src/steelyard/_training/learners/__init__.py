"""The built-in learners. Each fits encoded rows, and returns plain arrays."""
