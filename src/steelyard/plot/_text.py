"""Keeps a user's names as plain text, and finds a font for those in Chinese, Japanese or Korean."""

from __future__ import annotations

import re
import warnings
from contextlib import suppress
from functools import cache

from matplotlib import font_manager, ft2font
from matplotlib.axes import Axes
from matplotlib.text import Text

from steelyard._app.report.words import clipped
from steelyard._core.progress import printable
from steelyard.exceptions import SteelyardWarning

_CJK = re.compile(r"[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]")
# In order of preference. A collection's first face is the Japanese one, which has all glyphs too.
_FAMILIES = (
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "Source Han Sans CN"),
    *("Microsoft YaHei", "PingFang SC", "Hiragino Sans GB", "Noto Sans CJK TC", "Noto Sans CJK JP"),
    *("WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Microsoft JhengHei", "Heiti TC", "SimHei"),
    *("Arial Unicode MS", "Droid Sans Fallback", "Noto Serif CJK JP", "SimSun", "Malgun Gothic"),
)


def label(value: object, length: int = 40) -> str:
    """Escape a label, since Matplotlib reads dollars as maths and hides a leading "_"."""
    text = clipped(printable(value).replace("\n", "\\n"), length).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def make_legible(ax: Axes) -> None:
    """Give each text on `ax` that needs one a font to fall back on."""
    for text in ax.findobj(Text):
        needed = frozenset(map(ord, _CJK.findall(text.get_text())))
        if not needed or needed <= _glyphs(font_manager.findfont(text.get_fontproperties())):
            continue
        if not (families := _families_for(needed)):
            warnings.warn(
                "No installed font has Chinese characters, so these labels will show as boxes. "
                "Install Noto Sans CJK (on Debian or Ubuntu: apt install fonts-noto-cjk).",
                SteelyardWarning,
                stacklevel=2,
            )
            return
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))


def _families_for(needed: frozenset[int]) -> list[str]:
    families = []
    for family, path in _installed().items():
        if needed & _glyphs(path):
            families.append(family)
            needed -= _glyphs(path)
    return families


@cache
def _glyphs(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())


@cache
def _installed() -> dict[str, str]:
    """Find the installed CJK fonts, adding any that are newer than Matplotlib's font cache."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):  # Not every font file can be read.
            if ft2font.FT2Font(path).family_name in _FAMILIES:
                manager.addfont(path)
    paths = {font.name: font.fname for font in manager.ttflist}
    return {family: paths[family] for family in _FAMILIES if family in paths}
