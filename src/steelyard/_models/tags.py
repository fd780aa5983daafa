"""The tag of each kind of record in a model file. A class may be renamed, but its tag never."""

from steelyard._decisions import costs, goals, promises, rules
from steelyard._features import encoders, schema
from steelyard._models import arrays, drift, model, summary
from steelyard._stats import calibration_curves, intervals, threshold_counts

TAGS: dict[type, str] = {
    model.Model: "Model",
    model.FileOrigin: "Origin",
    schema.Schema: "Schema",
    schema.Field: "Field",
    encoders.NumberEncoder: "Number",
    encoders.DatetimeEncoder: "Moment",
    encoders.OneHotEncoder: "Category",
    arrays.Blend: "Blend",
    arrays.Member: "Member",
    arrays.Trees: "Trees",
    arrays.Oblique: "Oblique",
    arrays.Linear: "Linear",
    arrays.Vote: "Vote",
    arrays.Rescaled: "Rescaled",
    arrays.Foreign: "Foreign",
    arrays.Basis: "Basis",
    calibration_curves.Calibrator: "Calibrator",
    calibration_curves.Curve: "Curve",
    goals.Prior: "Prior",
    goals.BestRate: "BestRate",
    goals.FBeta: "FBeta",
    costs.Costs: "Costs",
    promises.MinRecall: "MinRecall",
    promises.MinPrecision: "MinPrecision",
    promises.Budget: "Budget",
    rules.ThresholdRule: "Cut",
    rules.TieSplittingRule: "Quota",
    rules.TopKRule: "Top",
    rules.PerRowCostRule: "WorthIt",
    rules.PriorRule: "Rescale",
    rules.CostMatrixRule: "LeastCost",
    rules.OffsetRule: "Shift",
    threshold_counts.ThresholdCounts: "Tally",
    drift.Histogram: "Histogram",
    summary.Summary: "Summary",
    summary.CandidateResult: "CandidateResult",
    summary.GoalStatus: "GoalStatus",
    intervals.Estimate: "Estimate",
}
