"""What imbalanced-learn offers, steelyard offers under the same name, on public foundations."""

import ast
import inspect
import pkgutil
import subprocess
import sys
import warnings
from importlib import import_module
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression

import steelyard
from steelyard.utils.testing import all_estimators
from tests.tables import CATEGORY, blobs

SOURCE = Path(steelyard.__file__).parent
VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")
# Not API: variables left in the body of their EasyEnsembleClassifier.
LEFT_OVER = {"param", "excluded_params"}


def is_public(dotted_name):
    parts = dotted_name.split(".")
    return not any(part.startswith("_") or part in {"tests", *LEFT_OVER} for part in parts)


def parameters_of(function):
    return [
        (p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default))
        for p in inspect.signature(function).parameters.values()
    ]


def their_api():
    """By module, the parameters of each public function, class and `Class.method`."""
    import imblearn

    api = {}
    for found in pkgutil.walk_packages(imblearn.__path__, "imblearn."):
        if not is_public(found.name):
            continue
        module = import_module(found.name)
        own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == found.name]
        api[found.name.removeprefix("imblearn.")] = entries = {}
        for name in filter(is_public, getattr(module, "__all__", own)):
            value = getattr(module, name)
            entries[name] = parameters_of(value)
            for member in filter(is_public, dir(value) if inspect.isclass(value) else ()):
                method = getattr(value, member, None)
                if isinstance(method, property):
                    continue  # Compared on fitted estimators, where ours may be plain attributes.
                # scikit-learn generates these, with keywords in alphabetical order.
                compare = inspect.isfunction(method) and not member.endswith("_request")
                entries[f"{name}.{member}"] = parameters_of(method) if compare else None
    return api


@pytest.fixture(scope="module")
def theirs(oracle):
    return oracle(their_api)


def counterparts(theirs):
    """Each of their names with their parameters, and our object of that name or None."""
    for module, entries in theirs.items():
        for name, parameters in entries.items():
            value = import_module(f"steelyard.{module}")
            for part in name.split("."):
                value = getattr(value, part, None)
            yield f"{module}.{name}", parameters, value


def extends(ours, theirs):
    """Whether `ours` are the same parameters, with only optional ones added after them."""
    named, their_named = ([p for p in ps if p[1] not in VARIADIC] for ps in (ours, theirs))
    return (
        named[: len(their_named)] == their_named
        and all(default != "required" for *_, default in named[len(their_named) :])
        and {kind for _, kind, _ in theirs if kind in VARIADIC} <= {kind for _, kind, _ in ours}
    )


def test_every_name_and_method_exists(theirs):
    assert "SMOTE.fit_resample" in theirs["over_sampling"]
    assert [name for name, _, ours in counterparts(theirs) if ours is None] == []


def test_every_name_is_exported(theirs):
    for module, entries in theirs.items():
        names = {name for name in entries if "." not in name}
        assert names <= set(import_module(f"steelyard.{module}").__all__)


def test_every_signature_extends_theirs(theirs):
    different = [
        f"{name}\n  ours:   {parameters_of(ours)}\n  theirs: {parameters}"
        for name, parameters, ours in counterparts(theirs)
        if parameters is not None and ours and not extends(parameters_of(ours), parameters)
    ]
    assert not different, "\n".join(different)


def their_estimators():
    from imblearn.utils.testing import all_estimators

    return [name for name, _ in all_estimators()]


def fitted_attributes(library, names):
    X, y = blobs()
    model = LogisticRegression()
    arguments = {
        "SMOTENC": {"categorical_features": [CATEGORY]},
        "KMeansSMOTE": {"cluster_balance_threshold": 0.1, "kmeans_estimator": 3},
        "InstanceHardnessThreshold": {"estimator": model},
        "NearMiss": {"version": 3},
        "Pipeline": {"steps": [("model", model)]},
        "BalancedBaggingClassifier": {"oob_score": True},
        "BalancedRandomForestClassifier": {"oob_score": True, "bootstrap": True},
    }
    classes = dict(import_module(f"{library}.utils.testing").all_estimators())
    frame = import_module("pandas").DataFrame(X, columns=list("abcd"))
    found = {}
    for name in names:
        estimator = classes[name](**arguments.get(name, {}))
        quick = {"random_state": 0, "n_estimators": 3}
        estimator.set_params(**{k: v for k, v in quick.items() if k in estimator.get_params()})
        data = frame[["d"]].astype(int) if name == "ValueDifferenceMetric" else frame
        with warnings.catch_warnings(action="ignore"):
            getattr(estimator, "fit_resample", estimator.fit)(data, y)
            found[name] = {a for a in filter(is_public, dir(estimator)) if hasattr(estimator, a)}
    return found


def test_every_fitted_attribute_exists(oracle):
    names = oracle(their_estimators)
    ours, theirs = (
        fitted_attributes("steelyard", names),
        oracle(fitted_attributes, "imblearn", names),
    )
    assert "nn_k_" in theirs["SMOTE"]
    assert {name: theirs[name] - ours[name] for name in names if theirs[name] - ours[name]} == {}


def test_all_estimators_misses_none():
    modules = [import_module(f"steelyard.{n}") for n in dir(steelyard) if (SOURCE / n).is_dir()]
    exported = [getattr(m, name, None) for m in [steelyard, *modules] for name in m.__all__]
    estimators = {c for c in exported if inspect.isclass(c) and issubclass(c, BaseEstimator)}
    assert estimators <= set(dict(all_estimators()).values())


@pytest.fixture(scope="module")
def fresh_process(oracle):
    """The modules that a sampler's import loads, and then their top-level names that we lack."""
    names = oracle(lambda: [*import_module("imblearn").__all__, "base", "show_versions"])
    code = (
        "import sys, steelyard.over_sampling; print(*sys.modules); "
        f"print(*(name for name in {names} if not hasattr(steelyard, name)))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [set(line.split()) for line in done.stdout.splitlines()]


def test_the_top_level_needs_no_further_import(fresh_process):
    _, missing = fresh_process
    assert missing == set()


def test_importing_a_sampler_loads_no_heavy_library(fresh_process):
    loaded, _ = fresh_process
    assert "sklearn" in loaded
    assert not loaded & {"numba", "polars", "lightgbm", "matplotlib", "dask"}
    assert not loaded & {"keras", "tensorflow", "torch", "imblearn"}


def is_private(name):
    documented = name.startswith("__metadata_request__") or name.endswith("__")
    return name.startswith("_") and not documented


def private_imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = [prefix + alias.name for alias in node.names]
        else:
            paths = [node.value] if isinstance(node, ast.Constant) else []
        for parts in (str(path).split(".") for path in paths):
            if parts[0] == "sklearn" and any(map(is_private, parts)):
                yield ".".join(parts)


def private_attributes(tree):
    """The private attributes that code reads, and those that it defines."""
    read, defined = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            (defined if isinstance(node.ctx, ast.Store) else read).add(node.attr)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("getattr", "hasattr"):
            read.add(str(getattr(node.args[1], "value", "")))
    return set(filter(is_private, read)), set(filter(is_private, defined))


def test_the_search_for_private_names_finds_them():
    tree = ast.parse(
        "from sklearn.utils import _safe_indexing, Bunch\nimport sklearn.utils._tags\n"
        "model._validate_params(); getattr(model, '_final_estimator'); model.__sklearn_tags__()"
    )
    assert set(private_imports(tree)) == {"sklearn.utils._safe_indexing", "sklearn.utils._tags"}
    assert private_attributes(tree)[0] == {"_validate_params", "_final_estimator"}


def test_the_source_uses_no_private_name_of_scikit_learn():
    modules = [ast.parse(path.read_text(encoding="utf-8")) for path in SOURCE.rglob("*.py")]
    tree = ast.Module(modules, [])
    assert list(private_imports(tree)) == []
    read, defined = private_attributes(tree)
    assert read - defined - {"_asdict", "_fields", "_replace"} == set()


def test_no_estimator_overrides_a_private_name_of_scikit_learn():
    overridden = set()
    for _, estimator in all_estimators():
        ours, inherited = (
            {name for c in estimator.__mro__ if c.__module__.startswith(top) for name in vars(c)}
            for top in ("steelyard", "sklearn")
        )
        overridden |= {(estimator.__name__, name) for name in ours & inherited if is_private(name)}
    # Python adds the first, and the others are IPython's public display protocol.
    not_theirs = ("_abc_impl", "_repr_html_", "_repr_mimebundle_")
    assert {pair for pair in overridden if pair[1] not in not_theirs} == set()
