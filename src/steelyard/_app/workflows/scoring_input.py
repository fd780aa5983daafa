"""Opens a newer file for a saved model, with all that scoring it in parts takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

from steelyard._app.workflows.goal import parse_goal
from steelyard._app.workflows.history_input import events_of, read_history_file
from steelyard._app.workflows.model_columns import ModelColumns, open_with
from steelyard._app.workflows.options import GoalOptions, RunOptions, ScoringOptions
from steelyard._core.arrays import Floats, Indices
from steelyard._core.runner import Runner
from steelyard._evaluation.decisions.goals import as_goal
from steelyard._evaluation.decisions.rules import TieSplittingRule
from steelyard._evaluation.decisions.tie_breaking import Cells, cells_at
from steelyard._evaluation.scored import Scored
from steelyard._features.schema import Reading, look_for
from steelyard._features.violations import ContractViolations
from steelyard._features.weight_columns import AUDIT_WEIGHT
from steelyard._io.dataset import Dataset, Partition
from steelyard._io.options import ReadOptions
from steelyard._io.table import LoadedTable
from steelyard._model.audit import audit_history_notices
from steelyard._model.file.archive import read_model
from steelyard._model.model import Model
from steelyard._model.scorer import Scorer
from steelyard.exceptions import Notice


@dataclass(frozen=True)
class ScoringPart:
    """A partition, and how many earlier rows were tied at a budget; None if it is the only one."""

    partition: Partition
    ties_before: int | None


@dataclass(frozen=True)
class FileScorer:
    """Hands each partition of a file to a scorer, so that it scores as in the whole table."""

    scorer: Scorer  # With entities, its past is the history and the events of all partitions.
    columns: ModelColumns
    notices: tuple[Notice, ...] = ()  # About that history.

    @property
    def model(self) -> Model:
        return self.scorer.model

    def read(self, part: Partition, table: LoadedTable, labels: Indices | None = None) -> Reading:
        X, formats = self.columns.of(table), self.columns.formats(part)
        with part.file.naming_errors():
            reading = self.scorer.read(X, labels, formats, part.start)
            self.scorer.screened(reading.violations.certain)  # These need no other part.
        return reading

    def score(
        self,
        part: ScoringPart,
        table: LoadedTable,
        n_jobs: int,
        labels: Indices | None = None,
        weights: Floats | None = None,
    ) -> tuple[Reading, Scored]:
        """Score one part. `table` holds at least the model's columns of it."""
        reading = self.read(part.partition, table, labels)
        scorer = self.scorer.changed(n_jobs=n_jobs, ties_before=part.ties_before)
        cells_of = partial(self._cells_of, part.partition)
        with part.partition.file.naming_errors():
            return reading, scorer.score(self.columns.of(table), reading, labels, weights, cells_of)

    def parts(self, table: Dataset, runner: Runner) -> list[ScoringPart]:
        """List the parts, each with its count of earlier ties: a budget flags every nth tie."""
        if len(table.partitions) == 1:
            return [ScoringPart(table.partitions[0], None)]
        ties: Iterable[int] = [0] * (len(table.partitions) - 1)
        if isinstance(self.model.rule, TieSplittingRule):
            earlier = table.partitions[:-1]
            ties = runner.map(_count_ties, earlier, self, runner.n_jobs, label="Counting ties")
        return list(map(ScoringPart, table.partitions, [0, *accumulate(ties)]))

    def notices_of(self, violations: Iterable[ContractViolations]) -> list[Notice]:
        """Refuse the whole table or return its notices, given the violations in each part."""
        total = sum(violations, ContractViolations(certain=self.notices))
        return self.scorer.screened(total.notices(self.model.schema.fields))

    def survey(self, table: Dataset, runner: Runner) -> ContractViolations:
        """Read every part without scoring it, to refuse the table or return its violations."""
        found = list(runner.map(_violations_of, table.partitions, self, label="Reading"))
        self.notices_of(found)
        return sum(found, ContractViolations())

    def _cells_of(self, part: Partition, row: int) -> Cells:
        frame = part.read_for_text(self.columns.in_file).frame
        return cells_at(frame.drop(self.model.origin.target or (), strict=False), row)


def _violations_of(part: Partition, scorer: FileScorer) -> ContractViolations:
    return scorer.read(part, part.read(scorer.columns.in_file)).violations


def _count_ties(part: Partition, scorer: FileScorer, n_jobs: int) -> int:
    reading = scorer.read(part, part.read(scorer.columns.in_file))
    return Scorer(scorer.model, n_jobs).count_ties(reading)


def open_for(
    model: Model,
    file: str,
    scoring: ScoringOptions,
    reading: ReadOptions,
    runner: Runner,
    *,
    cut: bool,
    typed: Sequence[str | None] | None,
    labels: str | None = None,
    refuses: bool = True,
    watches: bool = False,
) -> tuple[Dataset, FileScorer]:
    """Open a file to score. Its column `labels` joins the history after the label delay.

    If it `watches`, the scorer's model also reads any columns that are only watched for drift.
    """
    schema, origin = model.schema.watching() if watches else model.schema, model.origin
    scorer = Scorer(model, is_no_past=scoring.no_history, refuses=refuses).accepting(scoring.accept)
    own: dict[str, Any] = {"costs": getattr(model.goal, "_columns", ()), "target": origin.target}
    table = open_with(
        file,
        schema,
        schema.needed,
        reading,
        origin.conventions,
        runner,
        typed=typed,
        cut=cut,
        **own,
    )
    if watches:
        scorer = scorer.watching(table.columns)
        schema = scorer.model.schema
    if len(table.partitions) > 1:
        model.require_rule_for_parts("streaming")
    reader = FileScorer(scorer, ModelColumns.among(table.columns, schema, schema.needed, **own))
    target = labels or origin.target
    past = read_history_file(
        scoring.history, schema, model.labels, target, reading, origin.conventions, runner
    )
    if schema.history is None:
        return table, reader
    # An audit judges the decisions that were made before its labels were known.
    is_audit = (watches or not refuses) and look_for(AUDIT_WEIGHT, table.columns)
    events = events_of(table, schema, model.labels, None if is_audit else labels, runner)
    known = events if past is None else events.joined_with(past)
    notices = scorer.screened(scorer.changed(past=past).history_notices(events))
    notices += scorer.screened(audit_history_notices(events, past) if is_audit else [])
    return table, replace(reader, scorer=scorer.changed(past=known), notices=tuple(notices))


def model_with_goal(path: str, goal: GoalOptions) -> Model:
    """Read a model, with any new goal. Unlike `load`, it needs no scikit-learn."""
    aim, model = parse_goal(goal), read_model(path)
    return model if aim is None else model.with_goal(as_goal(aim), None)


def load_model(path: str, goal: GoalOptions, run: RunOptions) -> Any:
    from steelyard.classifier import load

    aim, classifier = parse_goal(goal), load(path).set_params(n_jobs=run.jobs)
    return classifier if aim is None else classifier.with_goal(aim)
