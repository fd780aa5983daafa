"""The whole ONNX graph: its inputs, its decision rule and its metadata.

Rules that count rows count those of one run, as they do those of one call to `predict`.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import assert_never

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper

import steelyard
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.rules import (
    CostMatrixRule,
    OffsetRule,
    PerRowCostRule,
    PriorRule,
    ThresholdRule,
    TieSplittingRule,
    TopKRule,
)
from steelyard._evaluation.decisions.tie_breaking import ENOUGH_ALERTS, SMALL_CALL_ROWS
from steelyard._model.export.inputs import (
    OUTPUTS,
    TIE_TOLERANCE,
    Input,
    costs_of,
    cut_above,
)
from steelyard._model.export.onnx.blend import blend_probabilities, rescale
from steelyard._model.export.onnx.features import InputTensors, encode
from steelyard._model.export.onnx.graph import Graph, Tensor
from steelyard._model.model import Model


def decided_codes(model: Model, scores: Tensor, cost_columns: Mapping[str, Tensor]) -> Tensor:
    rule = model.rule
    match rule:
        case PriorRule():
            return (scores / np.where(rule.prior > 0, rule.prior, np.inf)).argmax()
        case CostMatrixRule():
            return (scores @ rule.matrix).apply("ArgMin", axis=1)
        case OffsetRule():
            additive = scores.apply("Max", 1e-15).apply("Log") if rule.of_probabilities else scores
            return (additive + rule.offsets).argmax()
    own = scores.columns([rule.positive])
    match rule:
        case ThresholdRule():
            flagged = own > cut_above(rule.threshold)
        case TieSplittingRule():
            flagged = _splitting_ties(rule, own)
        case TopKRule():
            flagged = _among_highest(rule.share, own)
        case PerRowCostRule():
            assert isinstance(model.goal, Costs)
            flagged = _worth_an_alert(model.goal, own, cost_columns)
        case _:
            assert_never(rule)
    others = np.delete(np.arange(len(model.classes)), rule.positive)
    return flagged.choose(rule.positive, scores.columns(others).argmax().take_from(others))


def _so_far(marked: Tensor) -> Tensor:
    return marked.cast(np.float64).apply("CumSum", 0)


def _splitting_ties(rule: TieSplittingRule, own: Tensor) -> Tensor:
    """Flag every nth tied row. A small run rounds by lot, since it knows of no earlier one."""
    threshold = cut_above(rule.threshold)
    tied = (own > cut_above(rule.floor)) & (own <= threshold)
    above, ties, share = own > threshold, _so_far(tied), float(rule.tie_share)
    alerts = (above.cast(np.float64) + tied.cast(np.float64) * share).reduce("Sum", axis=0)
    is_small = (own.apply("Shape", end=1) < SMALL_CALL_ROWS) & (alerts < float(ENOUGH_ALERTS))
    lot = is_small.choose(alerts.apply("RandomUniformLike"), 0.0)
    now, before = ((n * share + 1e-9 + lot).apply("Floor") for n in (ties, ties - 1.0))
    return above | (tied & (now > before))


def _among_highest(share: float, own: Tensor) -> Tensor:
    """Flag the top `share` of rows. Scores that differ only by rounding count as tied."""
    n_rows = own.apply("Shape", end=1)
    room = (n_rows.cast(np.float64) * float(share) + 1e-9).apply("Floor")
    k = room.cast(np.int64).clip(1, n_rows)
    highest = own.graph.apply_for_outputs("TopK", 2, [own, k], attributes={"axis": 0})[0]
    last = highest.reduce("Min", axis=0)
    above = own > last * (1 + TIE_TOLERANCE)
    tied = above.apply("Not") & (own >= last * (1 - TIE_TOLERANCE))
    left = room - above.cast(np.float64).reduce("Sum", axis=0)
    return above | (tied & (_so_far(tied) <= left))


def _worth_an_alert(goal: Costs, own: Tensor, columns: Mapping[str, Tensor]) -> Tensor:
    checked = {name: _checked_costs(name, values) for name, values in columns.items()}
    alert, miss = (checked[cost] if isinstance(cost, str) else cost for cost in costs_of(goal))
    expected = (1.0 - own) * alert
    return own * miss > (expected if goal.review is None else expected + own * alert)


def _checked_costs(name: str, costs: Tensor) -> Tensor:
    """Fail on a negative or missing cost, by an index out of range in a node named as the error."""
    unfit = ((costs >= 0.0) & (costs < np.inf)).apply("Not").cast(np.int64)
    message = f"Column {name!r} holds costs, but is missing or negative"
    return costs + costs.graph.apply("Gather", [0.0], unfit, name=message)


def build(model: Model, inputs: tuple[Input, ...]) -> tuple[ModelProto, ModelProto]:
    """Build the model, and a patch that makes its encoded features one more output, for a check.

    Protocol Buffers merges two messages whose bytes are joined.
    """
    graph = Graph([each.name for each in inputs])
    given = {i: graph.input(i.name, object if i.is_text else np.float64, i.holds) for i in inputs}
    X = encode(model.encoder, InputTensors(model.schema, given))
    scores = rescale(
        blend_probabilities(model.blend, model.calibrator, X, len(model.classes)),
        model.odds_factors,
    )
    costs = {each.costs: tensor for each, tensor in given.items() if each.costs is not None}
    _add_outputs(graph, model, scores, decided_codes(model, scores, costs))
    proto, summary = graph.model, model.summary
    proto.graph.name = proto.producer_name = "steelyard"
    proto.producer_version = steelyard.__version__
    proto.doc_string = f"Calibrated probabilities, and decisions for the goal: {summary.goal.goal}."
    about = {
        "inputs": [each.to_dict() for each in inputs],
        "classes": model.labels.tolist(),
        "positive": None if model.positive is None else model.labels.tolist()[model.positive],
        "goal": summary.goal.goal,
        "threshold": summary.threshold,
    }
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in about.items()})
    features = helper.make_tensor_value_info(X.name, TensorProto.DOUBLE, None)
    return proto, ModelProto(graph=GraphProto(output=[features]))


def _add_outputs(graph: Graph, model: Model, scores: Tensor, codes: Tensor) -> None:
    """Add outputs that match the columns that `score` adds."""
    probability, decision, probabilities = OUTPUTS
    if model.positive is None:
        shown, of = scores.apply("GatherElements", codes, axis=1), "the decision"
    else:
        shown, of = scores.columns([model.positive]), f"class {model.names[model.positive]!r}"
    graph.output(probability, shown, np.float64, f"The probability of {of}.")
    labels = model.labels.astype(object) if model.labels.dtype.kind == "U" else model.labels
    graph.output(decision, codes.take_from(labels), labels.dtype, "The class that the rule picks.")
    if len(labels) > 2:
        graph.output(probabilities, scores, np.float64, "Of each class in order.", len(labels))
