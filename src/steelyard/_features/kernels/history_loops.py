"""Windows over each entity's events. Both sides are in order, so no window ever moves back."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.kernels.jit import inlined, kernel


class Side(NamedTuple):
    """Events sorted by entity and time. Those of `e` are `order[starts[e] : starts[e + 1]]`."""

    order: Indices
    starts: Indices
    time: Floats
    amounts: Floats


@kernel
def by_entity(entities: Indices, in_order: Indices, n_entities: int) -> tuple[Indices, Indices]:
    """Sort rows by entity, keeping the order of time. Rows without an entity are left out."""
    starts = np.zeros(n_entities + 1, np.intp)
    for entity in entities:
        if entity >= 0:
            starts[entity + 1] += 1
    starts = np.cumsum(starts)
    order, free = np.empty(starts[-1], np.intp), starts[:-1].copy()
    for row in in_order:
        if entities[row] >= 0:
            order[free[entities[row]]] = row
            free[entities[row]] += 1
    return order, starts


@inlined
def _first_from(times: Floats, place: int, stop: int, moment: float) -> int:
    while place < stop and times[place] < moment:
        place += 1
    return place


@kernel
def summarise(
    queries: Side,
    events: Side,
    codes: Indices,
    windows: Floats,
    delay: float,
    classes: Indices,
    n_last: int,
    out: Floats,
    first_column: int,
) -> None:
    """Write each query's features over [time − window, time), moved back by `delay` for labels."""
    n_amounts, n_windows, longest = events.amounts.shape[1], len(windows), windows[-1]
    size = np.diff(events.starts).max() + 1 if len(events.starts) > 1 else 1
    times, label_times = np.empty(size), np.empty(size)
    amounts, counts = np.zeros((size, n_amounts)), np.zeros((size, n_amounts), np.intp)
    # A window is cut at a multiple of its length. `older` holds the sums back from that cut, and
    # `newer` the sum since. Nothing is subtracted, so an amount outside it leaves no trace.
    older, newer = np.zeros((n_windows, size, n_amounts)), np.zeros((n_windows, n_amounts))
    cuts, summed = np.empty(n_windows, np.intp), np.empty(n_windows, np.intp)
    hits, last_hit = np.zeros((size, len(classes)), np.intp), np.full((size, len(classes)), -np.inf)
    opens, label_opens = np.empty(n_windows, np.intp), np.empty(n_windows, np.intp)
    for entity in range(len(queries.starts) - 1):
        if queries.starts[entity] == queries.starts[entity + 1]:
            continue
        n_events = n_labels = 0
        for row in events.order[events.starts[entity] : events.starts[entity + 1]]:
            times[n_events] = events.time[row]
            for a in range(n_amounts):
                present = not np.isnan(events.amounts[row, a])
                amounts[n_events, a] = events.amounts[row, a] if present else 0
                counts[n_events + 1, a] = counts[n_events, a] + present
            n_events += 1
            if codes[row] >= 0:
                label_times[n_labels] = events.time[row]
                for c in range(len(classes)):
                    hit = codes[row] == classes[c]
                    hits[n_labels + 1, c] = hits[n_labels, c] + hit
                    last_hit[n_labels + 1, c] = events.time[row] if hit else last_hit[n_labels, c]
                n_labels += 1
        opens[:], label_opens[:], end, label_end = 0, 0, 0, 0
        cuts[:] = -1
        for row in queries.order[queries.starts[entity] : queries.starts[entity + 1]]:
            now = queries.time[row]
            end = _first_from(times, end, n_events, now)
            label_end = _first_from(label_times, label_end, n_labels, now - delay)
            for w in range(n_windows):
                opens[w] = _first_from(times, opens[w], end, now - windows[w])
                since = now - delay - windows[w]
                label_opens[w] = _first_from(label_times, label_opens[w], label_end, since)
            seen = opens[-1] < end
            out[row, first_column] = now - times[opens[-1]] if seen else 0
            out[row, first_column + 1] = now - times[end - 1] if seen else longest
            j = first_column + 2
            for w in range(n_windows):
                out[row, j] = end - opens[w]
                j += 1
                multiple = np.floor(now / windows[w]) * windows[w]
                cut = _first_from(times, max(cuts[w], opens[w]), end, multiple)
                if cut != cuts[w]:
                    cuts[w] = summed[w] = cut
                    for a in range(n_amounts):
                        older[w, cut, a] = newer[w, a] = 0
                        for event in range(cut - 1, opens[w] - 1, -1):
                            older[w, event, a] = older[w, event + 1, a] + amounts[event, a]
                for event in range(summed[w], end):
                    for a in range(n_amounts):
                        newer[w, a] += amounts[event, a]
                summed[w] = end
                for a in range(n_amounts):
                    own, n = queries.amounts[row, a], counts[end, a] - counts[opens[w], a]
                    mean = (older[w, opens[w], a] + newer[w, a]) / n if n else own
                    out[row, j] = mean
                    out[row, j + 1] = own / abs(mean) if abs(mean) > 1e-9 else np.sign(own)
                    j += 2
            for c in range(len(classes)):
                for w in range(n_windows + 1):
                    start = (
                        label_opens[w]
                        if w < n_windows
                        else max(label_opens[-1], label_end - n_last)
                    )
                    # One more row, of another class, keeps a lone label from being a rate of 1.
                    out[row, j] = (hits[label_end, c] - hits[start, c]) / (label_end - start + 1)
                    j += 1
                out[row, j] = min(now - last_hit[label_end, c], longest + delay)
                j += 1


@kernel
def new_pairings(
    queries: Side,
    events: Side,
    query_partners: Indices,
    event_partners: Indices,
    n_partners: int,
    window: float,
) -> Floats:
    """Return 1 where an entity and its partner shared no event in the window, and else 0."""
    new = np.full(len(queries.time), np.nan, np.float32)
    met_by, met_at = np.full(n_partners, -1, np.intp), np.empty(n_partners)
    for entity in range(len(queries.starts) - 1):
        place, stop = events.starts[entity], events.starts[entity + 1]
        for row in queries.order[queries.starts[entity] : queries.starts[entity + 1]]:
            now = queries.time[row]
            while place < stop:
                event = events.order[place]
                if events.time[event] >= now:
                    break
                if event_partners[event] >= 0:
                    met_by[event_partners[event]] = entity
                    met_at[event_partners[event]] = events.time[event]
                place += 1
            partner = query_partners[row]
            if partner >= 0:
                new[row] = met_by[partner] != entity or met_at[partner] < now - window
    return new
