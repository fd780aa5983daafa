"""Plans, labels, strategies and points: the vocabulary that every layer shares."""
