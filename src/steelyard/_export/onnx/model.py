"""The whole graph, with its metadata."""

from __future__ import annotations

import json

import numpy as np
from onnx import ModelProto, helper

import steelyard
from steelyard._export.inputs import OUTPUTS, Input
from steelyard._export.onnx.blend import blend_probabilities, rescale
from steelyard._export.onnx.features import Columns, encode
from steelyard._export.onnx.graph import Graph, Tensor
from steelyard._export.onnx.rules import decided_codes
from steelyard._models.model import Model


def build(model: Model, inputs: tuple[Input, ...]) -> ModelProto:
    graph = Graph([each.name for each in inputs])
    given = {i: graph.input(i.name, object if i.is_text else np.float64, i.holds) for i in inputs}
    X = encode(model.encoder, Columns(model.schema, given))
    scores = rescale(blend_probabilities(model.blend, X, len(model.classes)), model.odds_factors)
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
    return proto


def _add_outputs(graph: Graph, model: Model, scores: Tensor, codes: Tensor) -> None:
    """As the columns that `score` adds."""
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
