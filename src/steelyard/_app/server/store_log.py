"""Tells the operator what only clients would otherwise hear: a store that fails or lacks labels."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from steelyard.exceptions import Notice, StoreUnavailableError

_SECONDS_BETWEEN = {"store_unavailable": 60, "few_cases": 3600}  # Neither quotes a row.
_log = logging.getLogger("steelyard")


class StoreLog:
    def __init__(self) -> None:
        self._told_at: dict[str, float] = {}

    def note(self, notice: Notice) -> None:
        pause, now = _SECONDS_BETWEEN.get(notice.code), time.monotonic()
        if pause and now - self._told_at.get(notice.code, -math.inf) > pause:
            self._told_at[notice.code] = now
            _log.warning("%s", notice.worded("command line"))

    def watching(self, route: Callable[[bytes], Any]) -> Callable[[bytes], Any]:
        def watched(body: bytes) -> Any:
            try:
                return route(body)
            except StoreUnavailableError as error:
                self.note(error.notice)
                raise

        return watched
