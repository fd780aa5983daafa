"""What each back end cannot do. Every refusal of a model for what it holds is listed here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from steelyard._core.words import listed, shown
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.rules import TopKRule
from steelyard._model.export.dialects import Dialect
from steelyard._model.export.inputs import Input
from steelyard._model.model import Model
from steelyard._model.sources import Blend
from steelyard.exceptions import DataError, ExportError, Remedy

_MAX_ONNX_BYTES = 2**31 - 1  # Of any Protocol Buffers message.


def _refusal(code: str, reason: str, remedy: str | Remedy) -> ExportError:
    remedy = Remedy(remedy) if isinstance(remedy, str) else remedy
    return ExportError(f"The model cannot be exported: {reason}.", code=code, remedy=remedy)


def _blend_of(model: Model) -> Blend:
    try:
        return model.blend
    except DataError as refusal:
        raise ExportError(refusal.notice) from None


def _require_exportable(model: Model, more_texts: Sequence[str] = ()) -> None:
    """Refuse what no back end can do."""
    blend = _blend_of(model)
    if model.labels.dtype.kind not in "Ubiuf":
        reason = (
            f"its labels, such as {shown(model.classes[0])}, must be text, numbers or truth values"
        )
        raise _refusal("label_type", reason, "Convert them, and fit again.")
    if not blend.encoder.features:
        reason = "it learned from no column, and gives every row the same probability"
        raise _refusal("no_features", reason, "Fit it on more rows.")
    for name, cost in model.goal._given.items() if isinstance(model.goal, Costs) else ():
        if isinstance(cost, tuple):
            reason = f"its Costs has a list as {name}, which fits only the rows it was made for"
            raise _refusal(
                "cost_list", reason, "Name a column instead, with with_goal(Costs(...))."
            )
    for text in (*_texts(model), *more_texts):
        try:
            text.encode()
        except UnicodeEncodeError:
            reason = f"{shown(text)} is not valid Unicode"
            raise _refusal("invalid_unicode", reason, "Mend its encoding.") from None


def _texts(model: Model) -> Iterator[str]:
    yield from (*model.names, *model.schema.missing)
    for field in model.schema.inputs:
        yield from (str(field.name), *field.levels)


def require_onnx_can(model: Model, *, batch: bool) -> None:
    """Refuse what ONNX cannot do. `batch` says that each run will get a whole batch of rows."""
    _require_exportable(model)
    if external := model.blend.external:
        remedy = "Change that, or fit a named model."
        raise _refusal("external_estimator", external.obstacle, remedy)
    if isinstance(rule := model.rule, TopKRule) and not batch:
        raise _refusal(
            "exact_budget",
            f"an exact budget flags the top {100 * rule.share:g}% of the rows of one run, and so "
            "never a row that is scored alone",
            Remedy(
                f"Export with_goal(Budget({rule.share:g})), which holds for single rows. If every "
                "run gets a whole batch, pass batch=True.",
                f"Give --goal budget={rule.share:g}, which holds for single rows. If every run "
                "gets a whole batch, give --batch.",
            ),
        )


def require_onnx_size(n_bytes: int) -> None:
    if n_bytes > _MAX_ONNX_BYTES:
        reason = "its trees need more than the 2 GB that an ONNX file holds"
        raise _refusal("too_large", reason, "Fit a smaller one, such as 'lightgbm'.")


def require_sql_can(model: Model, table: str) -> None:
    """Refuse what SQL cannot do in any dialect."""
    if not _blend_of(model).is_readable:
        raise ExportError(
            "Only a scorecard or an equation can be exported as SQL, and this model is made of "
            f"{listed(c.name for c in model.summary.candidates if c.weight)}.",
            code="not_a_scorecard",
            remedy=Remedy(
                "Fit it with model='scorecard' or 'equation', or export it as ONNX.",
                "Fit it with --model scorecard or equation, or export it as ONNX.",
            ),
        )
    _require_exportable(model, [table])
    for text in (*_texts(model), table):
        if "\0" in text:
            reason = f"SQL cannot hold the NUL character in {shown(text)}"
            raise _refusal("nul_character", reason, "Remove it.")


def require_sql_names(inputs: Sequence[Input], added: Sequence[str], dialect: Dialect) -> None:
    """Refuse columns that a database cannot tell apart, among those read and those `added`."""
    named = [(each.name, each.holds) for each in inputs] + [(name, "an output") for name in added]
    seen: dict[bytes, str] = {}
    for name, holds in named:
        if not name:
            reason = "SQL has no column with an empty name"
            raise _refusal("empty_name", reason, "Give it one, and fit again.")
        # SQLite and DuckDB ignore the case of ASCII letters, and the check runs on SQLite.
        key, own = name.encode().lower()[: dialect.name_bytes], f"{shown(name)} ({holds})"
        if key in seen:
            reason = f"SQL takes {seen[key]} and {own} for one column"
            raise _refusal("same_name", reason, "Rename one and fit again, or export it as ONNX.")
        seen[key] = own
