"""One run of a sampler, as a report needs it."""

from dataclasses import dataclass
from typing import Any

from steelyard._core.labels import Labels


@dataclass(frozen=True)
class Resampling:
    sampler: Any  # Fitted, with a `plan_`.
    before: Any  # The tables that went into it and came out.
    after: Any
    labels: Labels  # As in the file.
    task: Labels  # As the sampler saw them: perhaps one class against the rest.
