"""Opens the store of a server, and loads its past from a file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from steelyard._app.workflows.history_input import events_of, open_history
from steelyard._app.workflows.options import ScoringOptions, StoreOptions
from steelyard._app.workflows.running import warn_all
from steelyard._core.progress import Progress
from steelyard._core.runner import Runner
from steelyard._core.tables import as_table
from steelyard._core.words import counted
from steelyard._features.schema import look_for
from steelyard._io.options import ReadOptions
from steelyard._model.scorer import Scorer
from steelyard._model.store.history_store import HistoryStore
from steelyard._model.store.ids import ids_in
from steelyard.exceptions import DataError, InvalidParameterError


@contextmanager
def opened_store(
    scorer: Scorer,
    options: StoreOptions,
    scoring: ScoringOptions,
    reading: ReadOptions,
    progress: Progress,
) -> Iterator[HistoryStore | None]:
    """Yield the store, if one is asked for. It is refused if it could score no row."""
    if options.store is None or options.id is None:
        if options != StoreOptions() or scoring.history or scoring.no_history:
            raise InvalidParameterError(
                "A server keeps a history only with both --store FILE and --id COL. Give them."
            )
        yield None
        return
    model, no_history = scorer.model, scoring.no_history
    with HistoryStore(options.store, model, id=options.id, no_history=no_history) as store:
        if scoring.history is not None:
            _load(store, scorer, scoring.history, options.target, reading, progress)
        warn_all(progress, store._require_history())
        yield store


def _load(
    store: HistoryStore,
    scorer: Scorer,
    file: str,
    target: str | None,
    reading: ReadOptions,
    progress: Progress,
) -> None:
    model, runner, ids = scorer.model, Runner(-1, progress=progress), list[str]()
    schema, target = model.schema, target or model.origin.target
    try:
        table = open_history(file, schema, target, reading, model.origin.conventions, runner)
        name = store._id_among(table.columns)
        target = target or table.declared_target
        if look_for(target, table.columns) is None:
            which = "of labels" if target is None else repr(target)
            raise DataError(
                f"There is no column {which}.",
                code="unlabelled_history",
                remedy="Name the column that holds the labels with --target COL.",
            )
        events = events_of(table, schema, model.labels, target, runner)
        for part in table.partitions:
            ids += ids_in(store.id, as_table(part.read([name]).frame).column(0), part.start)
    except DataError as error:
        raise error.within("In the history") from None
    n_new = store._load(ids, events, scorer.accepted)
    progress.say(f"Stored {counted(n_new, 'new event')} of the history's {len(ids):,}.")
