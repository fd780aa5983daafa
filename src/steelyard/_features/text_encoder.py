"""Text as the score of a logistic regression on TF-IDF weighted word and character n-grams."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from steelyard._core import sparse
from steelyard._core.arrays import Array, Floats, Indices, Matrix
from steelyard._core.integrity import MISTYPED, require, require_shape, rises
from steelyard._core.personal import with_numbers_masked, without_identifiers
from steelyard._core.tables import Column, Table
from steelyard._features.contract import MIN_COUNT
from steelyard._features.fields import Field
from steelyard._features.ngrams import FIRST_OF_CHARACTERS, MAX_CHARACTERS, Ngrams, ngrams_of
from steelyard._features.supervision import Supervision, log_odds
from steelyard._features.target_encoder import places_in
from steelyard._io.cells.spellings import fold

_MAX_NGRAMS = 200_000
_MAX_LEARNED_CHARACTERS = 4_000_000
_PENALTIES = (1.0, 0.1)  # Of the L2 kind, from strict to loose.
_MAX_STEPS = 40
_SCORE_SCALE = 0.5


@dataclass(frozen=True, eq=False)
class TextEncoder:
    """Encodes text by a TF-IDF logistic model: a log-odds ratio per class, then its log length."""

    column: int
    hashes: NDArray[np.int32]  # Sorted. Each n-gram was in several different training texts.
    idf: NDArray[np.float32]
    coefficients: NDArray[np.float32]  # (n-gram, class)
    intercepts: NDArray[np.float64]
    usual_length: float  # As a logarithm.
    masks_numbers: bool = False  # Whether the digits of long numbers are all read as 0.

    @classmethod
    def learn(
        cls, position: int, column: Column, labels: Supervision
    ) -> tuple[TextEncoder, Floats]:
        """Return the fitted encoder, and the cross-fitted features of the training rows."""
        texts, text_of = distinct_texts(column)
        lengths = _log_lengths(texts)[text_of]
        rows, weights = _affordable(np.expm1(lengths), text_of, labels)
        learned, learned_of = np.unique(text_of[rows], return_inverse=True)
        chunks = list(ngrams_of([without_identifiers(texts[place]) for place in learned]))
        hashes, counts = np.unique(np.concatenate([c.hashes for c in chunks]), return_counts=True)
        common = np.sort(np.argsort(-counts, kind="stable")[:_MAX_NGRAMS])
        common = common[counts[common] >= MIN_COUNT]
        idf = (1 + np.log((1 + len(learned)) / (1 + counts[common]))).round(2).astype(np.float32)
        blank = cls(
            position,
            hashes[common].astype(np.int32),
            idf,
            idf[:, None],
            idf.astype(float),
            float(lengths.mean()),
            masks_numbers=True,
        )
        X = sparse.vstack([blank._tf_idf(chunk) for chunk in chunks], format="csr")
        regression = _Regression(X, learned_of, labels.truth[rows], weights, labels.prior)
        fits, whole = regression.cross_fit(labels.folds.fold[rows], labels.folds.sources)

        blocks = [X] if len(learned) == len(texts) else map(blank._tf_idf, blank._ngrams(texts))
        margins = np.concatenate(
            [block @ np.hstack([fit[:-1] for fit in fits]) for block in blocks]
        )
        margins = margins.reshape(len(texts), len(fits), -1) + np.array([fit[-1] for fit in fits])
        features = np.column_stack(
            [_SCORE_SCALE * margins[text_of, labels.folds.fold], lengths - blank.usual_length]
        )
        encoder = replace(blank, coefficients=whole[:-1].astype(np.float32), intercepts=whole[-1])
        return encoder, features

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def suffixes(self) -> list[str]:
        n_classes = len(self.intercepts)
        return [
            *(f" score {c}" if n_classes > 1 else " score" for c in range(n_classes)),
            " length",
        ]

    def encode(self, table: Table) -> list[Array]:
        texts, text_of = distinct_texts(table.column(self.column))
        return list(self.features(texts)[text_of].T)

    def features(self, texts: Sequence[str]) -> Floats:
        margins = np.concatenate([*self._margins(texts)]) + self.intercepts
        return np.column_stack([_SCORE_SCALE * margins, _log_lengths(texts) - self.usual_length])

    def _ngrams(self, texts: Sequence[str]) -> Iterator[Ngrams]:
        return ngrams_of(list(map(with_numbers_masked, texts)) if self.masks_numbers else texts)

    def _margins(self, texts: Sequence[str]) -> Iterator[Array]:
        for chunk in self._ngrams(texts):
            rows, places, values = self._weighted(chunk)
            terms = values * self.coefficients[places].T.astype(np.float64)
            yield np.array([np.bincount(rows, term, chunk.n_texts) for term in terms]).T

    def _weighted(self, chunk: Ngrams) -> tuple[Indices, Indices, Floats]:
        """Return the TF-IDF entries of known n-grams, normalised apart for words and characters."""
        places = places_in(self.hashes, chunk.hashes)
        known = places >= 0
        rows, places = chunk.texts[known], places[known]
        values, halves = self.idf[places], 2 * rows + (chunk.hashes[known] >= FIRST_OF_CHARACTERS)
        return rows, places, values / np.sqrt(np.bincount(halves, values**2))[halves]

    def _tf_idf(self, chunk: Ngrams) -> Matrix:
        rows, places, values = self._weighted(chunk)
        starts = np.searchsorted(rows, np.arange(chunk.n_texts + 1))
        shape = (chunk.n_texts, len(self.hashes))
        return sparse.csr_matrix((values.astype(np.float32), places, starts), shape=shape)

    def validate(self, field: Field) -> None:
        size, n_scores = self.hashes.size, max(1, self.intercepts.size)
        require(field.kind == "text", MISTYPED)
        require(rises(self.hashes), "keys are out of order")
        require_shape("a text model", (size,), self.idf)
        require_shape("a text model", (size, n_scores), self.coefficients)
        require_shape("an intercept", (n_scores,), self.intercepts)
        in_range = (self.idf >= 1).all() and abs(self.usual_length) < 100
        require(in_range, "a text model is out of range")


def distinct_texts(column: Column) -> tuple[list[str], Indices]:
    codes, text_of = np.unique(column.values, return_inverse=True)
    levels = np.asarray(column.levels)
    return [levels[code] if code < len(levels) else "" for code in codes.tolist()], text_of


def _log_lengths(texts: Sequence[str]) -> Floats:
    return np.log1p([len(fold(text[:MAX_CHARACTERS])) for text in texts])


def _affordable(lengths: Floats, text_of: Indices, labels: Supervision) -> tuple[Indices, Floats]:
    """Choose the rows to learn from, and their weights. Much text is sampled by class."""
    size = (lengths / np.bincount(text_of)[text_of]).sum()
    if size <= _MAX_LEARNED_CHARACTERS:
        return np.arange(len(lengths)), labels.weights
    strata = np.where(labels.truth.any(axis=1), labels.truth.argmax(axis=1) + 1, 0)
    counts = np.bincount(strata)
    each = _MAX_LEARNED_CHARACTERS / lengths.mean() / np.count_nonzero(counts)
    chances = np.minimum(1, each / counts[strata])
    rows = np.flatnonzero(np.random.default_rng(0).random(len(lengths)) < chances)
    return rows, labels.weights[rows] / chances[rows]


@dataclass(frozen=True)
class _Regression:
    """One-against-rest logistic regression. A fit's last row is its intercepts less the prior's."""

    X: Matrix  # A row for each distinct text.
    text_of: Indices
    truth: Array
    weights: Floats
    prior: Floats

    def cross_fit(self, fold: Indices, sources: Array) -> tuple[list[Floats], Floats]:
        """Fit each inner fold and then all rows, with the penalty that suits the last fold best."""
        tested, best, least = fold == fold.max(), _PENALTIES[0], np.inf
        start = np.zeros((self.X.shape[1] + 1, self.truth.shape[1]))
        fitted = last = start
        for penalty in _PENALTIES:
            fitted = self._fit(sources[fold.max()][fold], penalty, fitted)
            if (loss := self._loss(fitted, *self._sums(tested))[0]) < least:
                best, least, last = penalty, loss, fitted
        # Each starts afresh: a fit that is cut short would keep a trace of other rows' labels.
        fits = [
            last if number == fold.max() else self._fit(allowed[fold], best, start)
            for number, allowed in enumerate(sources)
        ]
        return fits, self._fit(np.ones(len(fold), dtype=bool), best, start)

    def _sums(self, rows: Array) -> tuple[Array, Array]:
        weights, n_texts = self.weights * rows, self.X.shape[0]
        hits = [np.bincount(self.text_of, weights * truth, n_texts) for truth in self.truth.T]
        return np.array(hits).T, np.bincount(self.text_of, weights, n_texts)[:, None]

    def _loss(self, fit: Floats, hits: Floats, totals: Floats) -> tuple[float, Floats]:
        margins = self.X @ fit[:-1].astype(np.float32) + fit[-1] + log_odds(self.prior)
        softplus = np.logaddexp(0, margins)
        errors = totals * np.exp(margins - softplus) - hits
        return float((totals * softplus - hits * margins).sum()), errors

    def _fit(self, rows: Array, penalty: float, start: Floats) -> Floats:
        from scipy.optimize import minimize

        hits, totals = self._sums(rows)

        def objective(flat: Floats) -> tuple[float, Floats]:
            fit = flat.reshape(start.shape)
            loss, errors = self._loss(fit, hits, totals)
            slopes = np.vstack([self.X.T @ errors.astype(np.float32), errors.sum(axis=0)])
            return loss + penalty * float(flat @ flat) / 2, slopes.ravel() + penalty * flat

        options = {"maxiter": _MAX_STEPS, "ftol": 1e-4, "maxcor": 5}
        found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
        return found.x.reshape(start.shape)
