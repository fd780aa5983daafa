import html
import re

import numpy as np

from steelyard import compare
from steelyard._app.diagnostics.row_provenance import Resampling
from steelyard._app.report.data import ReportOrigin
from steelyard._app.report.resampling import resampling_page
from steelyard._core.tables import Target


def quick_study(X, y, methods=("weights",), **options):
    quick = {"model": "logistic", "folds": 3, "repeats": 1, "tune": False, "random_state": 0}
    return compare(X, y, methods=list(methods), n_jobs=1, **quick | options)


def resampling_report(sampler, X, y, target="y"):
    labels = Target(y).labels
    run = Resampling(sampler, X, sampler.fit_resample(X, y)[0], labels, labels)
    return resampling_page(run, "gus", ReportOrigin(target=target, command="steelyard resample"), 0)


def text_of(page, section=None):
    """What a reader sees of the page, or of one section."""
    if section:
        page = re.search(rf'<section id="{section}".*?</section>', page, re.DOTALL)[0]
    page = re.sub(r"<(style|script)>.*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def signal_and_noise(n_rows=400, n_noise=2):
    rng = np.random.default_rng(0)
    y = (np.arange(n_rows) % 8 == 0).astype(int)
    X = rng.normal(size=(n_rows, 1 + n_noise))
    X[:, -1] += 2 * y
    return X, y
