"""The graph's categories against the contract's, on text that it has never listed."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard._features.categories import CategoryContract, pack
from steelyard._model.export.spellings import MAX_PATTERNS, UNKNOWN_CODE, codes_of
from tests.model.export.helpers import onnxruntime

pytest.importorskip("onnx")
WORDS = ["New York", "O'Neil", "Straße", "Inc.", "a.b", "(x)*|", "café", "true", "7", "2.5", "1234"]
CONTRACTS = {
    "words": CategoryContract(pack([*WORDS, "0", "-3", "1.125", "0.25", "a"])),
    "truth": CategoryContract(pack(["yes", "no"])),
    "case": CategoryContract(pack(["a", "A", "ab", "b.", "1"]), keeps_case=True),
    "zeros": CategoryContract(pack(["007", "7", "1.50", "10"]), keeps_numerals=True),
    "version 1": CategoryContract(pack(["Web", "web", " a", "NA", ""])),
    "long": CategoryContract(pack([f"{n} {'Σχολή и Ко ' * 8}".strip() for n in range(150)])),
    "many": CategoryContract(pack([f"shop {n}" for n in range(MAX_PATTERNS + 9)])),
}


@cache
def session(name):
    from steelyard._model.export.onnx.features import category_codes
    from steelyard._model.export.onnx.graph import Graph

    graph, options = Graph([]), onnxruntime.SessionOptions()
    codes = category_codes(graph.input("text", object, ""), CONTRACTS[name], ["-999"])
    graph.output("codes", codes, np.float64, "")
    graph.model.graph.name, options.intra_op_num_threads = "codes", 1
    return onnxruntime.InferenceSession(graph.model.SerializeToString(), options)


def both(name, texts):
    found = session(name).run(None, {"text": np.array(texts, object)})[0]
    return found.astype(int).tolist(), codes_of(CONTRACTS[name], texts, ["-999"])


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        (
            "words",
            ["  nEW \t york\u00a0", "o’neil", "STRASSE", "sTRAßE", "INC", "cafe\u0301", "A."],
        ),
        ("words", ["+007", "7,0", "7.0000", "02,50", "1,234", " 1", "tRUE", "fAlse", "-03.00"]),
        ("words", [" ", "n/A ", "#div/0!", "-999.0", " (X)*|", "1.1250"]),
        ("truth", [" Y", "tRUE", "1.0", "nO.", "f"]),
        ("case", [" a", "A ", "aB", "B.", "01"]),
        ("zeros", ["007.0", " 7.0", "1.50 "]),
        ("version 1", [" web", "Web ", "wEb", "A", "na", " "]),
        ("long", [f"{n}  {'σΧολή И ко ' * 8}" for n in (0, 149)]),
        ("many", [" sHop 0", "shop  300", " shop 1999", "SHOP 2005"]),
    ],
)
def test_other_spellings_match(name, texts, capfd):
    found, expected = both(name, texts)
    assert found == expected
    assert UNKNOWN_CODE not in found
    assert not capfd.readouterr().err


def test_what_the_manual_says_does_not_match():
    assert both("words", ["ｔｒｕｅ"]) == ([UNKNOWN_CODE], [7])
    assert both("many", [" shop 2005"]) == ([UNKNOWN_CODE], [2005])


PIECES = [
    *" \t.,+-00012357aAbB",
    "000",
    "25",
    "125",
    "234",
    "web",
    "Web",
    "no",
    "NA",
    "true",
    "inc",
]


@settings(max_examples=8)
@given(st.integers(0, 2**32 - 1))
@pytest.mark.parametrize("name", [name for name in CONTRACTS if name not in ("long", "many")])
def test_any_ascii_text_gets_the_contracts_code(name, seed):
    rng = np.random.default_rng(seed)
    texts = ["".join(rng.choice(PIECES, rng.integers(1, 6))) for _ in range(600)]
    found, expected = both(name, texts)
    assert {t: (a, b) for t, a, b in zip(texts, found, expected, strict=True) if a != b} == {}
