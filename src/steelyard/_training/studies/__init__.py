"""What `compare` makes of out-of-fold scores: metrics, paired tests and a verdict."""
