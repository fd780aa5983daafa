"""The present time of a store, and the removal of events that no window reaches from it."""

from __future__ import annotations

import math
import time
from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._evaluation.periods import DAY
from steelyard._model.store.database import Transaction
from steelyard._model.store.state import ERASED, EVENTS, State, write_state

_VOTERS = 501  # The median of so many latest events is the present, whatever a few of them say.
_GRACE = 1.25  # A row that is late by a quarter of the reach still finds its whole history.


def present_of(times: Floats, state: State) -> float:
    """Return the time that events, in their order of arrival, have got to."""
    latest = np.sort(times[-_VOTERS:])
    median = float(latest[(len(latest) - 1) // 2]) if len(latest) else -math.inf
    return min(median, time.time() + DAY) if state.dated else median


def present(transaction: Transaction, state: State) -> float:
    rows = transaction.rows(f"SELECT time FROM {EVENTS} ORDER BY arrival DESC LIMIT {_VOTERS}")
    return present_of(np.array(rows, np.float64).ravel(), state)


def cutoff(state: State, now: float) -> float:
    """Return the time before which events expire."""
    return now - _GRACE * state.reach


def expire(transaction: Transaction, state: State, now: float, most: int) -> State:
    """Delete about `most` of the oldest events, if they have expired. It needs `STATE_LOCK`."""
    oldest = f"SELECT time FROM {EVENTS} WHERE time < ? ORDER BY time LIMIT ?"
    query = f"SELECT min(time), max(time) FROM ({oldest}) AS oldest"
    first, last = transaction.rows(query, [cutoff(state, now), most])[0]
    transaction.run(f"DELETE FROM {ERASED} WHERE time < ?", [cutoff(state, now)])
    if first is None:
        return state
    transaction.run(f"DELETE FROM {EVENTS} WHERE time <= ?", [last])
    return write_state(transaction, with_expired(state, first, last, now))


def with_expired(state: State, first: float, last: float, now: float) -> State:
    times = [first, last, *(state.expired or ())]
    return replace(state, expired=[min(times), max(times)], expired_at=now)


def with_restored(state: State, first: float, last: float) -> State:
    """Return the state once the events from `first` to `last` have been loaded again."""
    if state.expired is None or last < state.expired[1]:
        return state
    start, end = state.expired
    still = [start, min(end, math.nextafter(first, -math.inf))]
    return replace(state, expired=None if first <= start else still)
