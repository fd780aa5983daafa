import numpy as np
import pandas as pd
from scipy.special import expit


def payments(n_rows=1500, seed=0):
    """Every kind of column. Large amounts, the web, the night and a missing age are risky."""
    rng = np.random.default_rng(seed)
    seconds = rng.integers(0, 60 * 86_400, n_rows)
    X = pd.DataFrame(
        {
            "amount": rng.lognormal(3.5, 1, n_rows).round(2),
            "channel": rng.choice(
                ["shop", "web", "it's <b>", None], n_rows, p=[0.6, 0.2, 0.1, 0.1]
            ),
            "paid_at": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, unit="s"),
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(18, 80, n_rows)),
            "abroad": rng.random(n_rows) < 0.2,
            "wait": pd.to_timedelta(rng.integers(1, 5000, n_rows), unit="min"),
            "noise": rng.normal(size=n_rows),
        }
    )
    log_odds = -4.5 + 3 * (X.amount >= 100) + 2 * (X.channel == "web") + 1.5 * X.age.isna()
    log_odds += 2 * (X.paid_at.dt.hour < 5) + X.abroad + (X.wait > pd.Timedelta("2D"))
    return X, np.where(rng.random(n_rows) < expit(log_odds.to_numpy(float)), "fraud", "ok")
