"""Read dates and times in the common spellings."""

from __future__ import annotations

import re
import unicodedata
from datetime import datetime
from itertools import combinations

import polars as pl

from steelyard._core.words import name_words
from steelyard._io.cells.column_format import (
    DATE_ORDERS,
    LAST_YEAR,
    ColumnFormat,
    FirstRows,
    first_match,
    first_of_each,
    first_true,
)
from steelyard._io.cells.zones import zone_with

_TIME = (
    r"(?:(?:T|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)? ?(?P<half>[AP]M)?"
    r" ?(?P<zone>Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_PARTS = (
    r"^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?"
    r"(?P<a>[0-9]{1,4}|[A-Z]{3,9})(?:ST|ND|RD|TH)?(?P<gap>[-/. 年]|\. )"
    r"(?P<b>[0-9]{1,2}|[A-Z]{3,9})(?:ST|ND|RD|TH)?(?P<gap2>[-/. 月]|[.,] )"
    rf"(?P<c>[0-9]{{1,4}})日?{_TIME}$"
)
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}:[0-9.]{2,9})?$"
_COMPACT = "^([12][0-9]{7})$"
_MONTH_NAMES = (
    *("JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE", "JULY", "AUGUST"),
    *("SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER"),
)
_MONTHS = {"SEPT": 9} | {
    spelling: number for number, name in enumerate(_MONTH_NAMES, 1) for spelling in (name, name[:3])
}
_BIRTH = re.compile(
    r"\b(?:dob|d o b|born|bday|bdate|ddn|naissance|nacimiento|nascimento|nascita|geb|geboren)\b"
    r"|birth|geburt|geboorte|出生|生日|生年"
)
SERIAL_EPOCH = datetime(1899, 12, 30)
SERIALS_OF_RECENT_DATES = (30_000, 55_000)


def date_facts(cells: pl.Series, *, serials: bool) -> tuple[FirstRows, pl.Series]:
    """Return the facts that decide a date format, and which cells are dates in any order.

    With `serials`, numbers are tried as dates too.
    """
    if (facts := iso_date_facts(cells, serials=serials)) is not None:
        return facts, cells.is_not_null()
    facts = _time_facts(cells, serials=serials)
    parts = _parts(cells)
    readings = {order: _assemble(parts, order) for order in DATE_ORDERS}
    facts |= {("unfit", order): first_true(read.is_null()) for order, read in readings.items()}
    for one, other in combinations(DATE_ORDERS, 2):
        facts["differ", one, other] = first_true(readings[one] != readings[other])
    facts["zone",] = first_true(parts["zone"].is_not_null())
    short = parts.select(pl.when(_short()).then(pl.col("a", "c")))
    facts |= first_of_each("leading", short["a"]) | first_of_each("trailing", short["c"])
    moments = pl.select(pl.coalesce(readings.values())).to_series()
    facts["no zone",] = first_true(parts["zone"].is_null() & moments.is_not_null())
    if facts["zone",] is not None:  # Each offset's first time in each month shows the zone.
        facts |= first_of_each("offset", moments.dt.to_string("%Y-%m") + parts["zone"])
    return facts, moments.is_not_null()


def last_year_of(name: object) -> int:
    """Return the latest year that two digits can mean in a column. No birth is in the future."""
    return datetime.now().year if _BIRTH.search(" ".join(name_words(name))) else LAST_YEAR


def written_zone(cells: pl.Series, order: str) -> str:
    """Return the zone whose daylight saving the cells' offsets follow, or else ""."""
    parts = _parts(cells).filter(pl.col("zone").is_not_null())
    moments = _assemble(parts, order if order in DATE_ORDERS else "dmy")
    offsets = parts.select(_zone_offset().dt.total_seconds()).to_series()
    read = moments.is_not_null()
    return zone_with(moments.filter(read).dt.epoch("s").to_numpy(), offsets.filter(read).to_numpy())


def iso_date_facts(cells: pl.Series, *, serials: bool) -> FirstRows | None:
    """Return the facts of `date_facts` quickly, if the cells are all in one ISO 8601 form."""
    top = cells.head((first_true(cells.is_not_null()) or 0) + 1)
    if not is_iso(top) or _iso_dates(cells) is None:
        return None
    return _time_facts(top, serials=serials) | {("no zone",): first_true(top.is_not_null())}


def _time_facts(cells: pl.Series, *, serials: bool) -> FirstRows:
    facts: FirstRows = {
        ("time",): first_match(cells, "[:：]"),
        ("T",): first_match(cells, r"\dT\d"),
    }
    if serials:
        unfit = dates_from_numbers(cells).is_null() & cells.is_not_null()
        facts["unfit", "serial"] = first_true(unfit)
    return facts


def parse_dates(cells: pl.Series, form: ColumnFormat) -> pl.Series:
    """Parse cells by `form`. One that does not fit is null."""
    moments = dates_from_numbers(cells) if form.date_order == "serial" else _iso_dates(cells)
    if moments is None:
        moments = _assemble(_parts(cells), form.date_order or "dmy", form.last_year)
    if form.type == "date":
        return moments.cast(pl.Date)
    moments = moments.cast(pl.Datetime("us"))
    if form.zone is None:
        return moments
    return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(form.zone)


def date_readings(
    cells: pl.Series, learned: str, last_year: int = LAST_YEAR
) -> tuple[dict[str, pl.Series], pl.Series]:
    """Return the cells as times by each plausible date order, and which of them have a zone."""
    if (moments := _iso_dates(cells)) is not None:
        return {"": moments}, pl.repeat(False, len(cells), eager=True)
    # A bare number may count days, seconds or years. Only some sizes say which.
    is_serial = cells.cast(pl.Float64, strict=False).is_between(*SERIALS_OF_RECENT_DATES)
    plain = (is_serial | cells.str.contains(_COMPACT)).fill_null(False)
    counted, parts = dates_from_numbers(cells.set(~plain, None)), _parts(cells)
    readings = {
        order: _assemble(parts, order, last_year).fill_null(counted) for order in ("dmy", "mdy")
    }
    if learned not in readings:
        # 24/01/31 may begin with its year. 31-Jan-24 does only if training showed it.
        may_lead = parts["c"].str.len_chars() < 3
        if learned != "ymd":
            may_lead &= parts.select(_short()).to_series()
        year_first = _assemble(parts, "ymd", last_year).set(~may_lead.fill_null(False), None)
        readings["ymd"] = year_first.fill_null(counted)
    return readings, parts["zone"].is_not_null()


def spell_dates(moments: pl.Series, form: ColumnFormat) -> pl.Series:
    if not isinstance(moments.dtype, pl.Datetime):
        return moments.dt.to_string(form.date_pattern)
    zone = "%:z" if moments.dtype.time_zone else ""
    return moments.dt.to_string(f"{form.date_pattern}{form.before_time}%H:%M:%S%.f{zone}")


def could_be_dates(cells: pl.Series) -> pl.Series:
    """Mark the cells that may be dates, by a quick test that every written date passes."""
    return cells.str.normalize("NFKC").str.to_uppercase().str.contains(_PARTS)


def is_iso(cells: pl.Series) -> bool:
    """Say whether the cells all look like plain ISO 8601, which is parsed quickly."""
    return bool(cells.str.contains(_ISO).all())


def _iso_dates(cells: pl.Series) -> pl.Series | None:
    """Parse dates quickly, or return None unless every cell is in one plain ISO 8601 form."""
    top = cells.drop_nulls().first() or ""
    gap, digits = str(top)[10:11], len(str(top)) - 20
    layout, form = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "%Y-%m-%d"
    if gap in (" ", "T"):
        layout += gap + r"[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,6})?"
        # polars is several times faster with a format of fixed width.
        fixed = (
            {-1: "", 3: ".%3f", 6: ".%6f"}
            if cells.str.len_bytes().n_unique() <= 1 + cells.has_nulls()
            else {}
        )
        form += f"{gap}%H:%M:%S{fixed.get(digits, '%.f')}"
    if not cells.str.contains(f"^{layout}$").all():
        return None
    moments = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return moments if moments.count() == cells.count() and (moments.dt.year() > 0).all() else None


def _parts(cells: pl.Series) -> pl.DataFrame:
    return cells.str.normalize("NFKC").str.to_uppercase().str.extract_groups(_PARTS).struct.unnest()


def dates_from_numbers(cells: pl.Series) -> pl.Series:
    """Parse dates written as 20240131, or as a spreadsheet's count of days."""
    compact = cells.str.extract(_COMPACT).str.to_datetime("%Y%m%d", time_unit="us", strict=False)
    days = pl.lit(cells.cast(pl.Float64, strict=False))
    milliseconds = (pl.when(days.is_between(61, 200_000)).then(days) * 86_400_000).round()
    serial = pl.lit(SERIAL_EPOCH) + pl.duration(milliseconds=milliseconds.cast(pl.Int64))
    return compact.fill_null(pl.select(serial).to_series())


def _short() -> pl.Expr:
    return pl.all_horizontal(pl.col("a", "b", "c").str.contains("^[0-9]{2}$"))


def _assemble(parts: pl.DataFrame, order: str, last_year: int = LAST_YEAR) -> pl.Series:
    a, b, c, gap = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("gap")
    year_first = a.str.contains("^[0-9]{4}$") | (pl.lit(order == "ymd") & (c.str.len_chars() < 3))
    month_first = a.str.contains("^[A-Z]") | (pl.lit(order == "mdy") & b.str.contains("^[0-9]"))
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(~year_first & month_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    named = month.str.contains("^[A-Z]")
    # 1.2.10 is a version, and 12 11 2024 is three numbers.
    spelled_as_date = named | (
        ((gap == pl.col("gap2")) | (gap == "年"))
        & (gap != " ")
        & ((year.str.len_chars() == 4) | (gap == "/") | _short())
    )
    full_year = (
        pl.when(year.str.len_chars() == 4)
        .then(_whole(year))
        .when(year.str.len_chars() == 2)
        .then(last_year - (last_year - _whole(year)) % 100)
    )
    month_number = _whole(month).fill_null(
        month.replace_strict(_MONTHS, default=None, return_dtype=pl.Int64)
    )
    hour, half = _whole(pl.col("hour")).fill_null(0), pl.col("half")
    hour = (
        pl.when(half.is_null())
        .then(hour)
        .when(hour <= 12)
        .then(hour % 12 + (half == "PM").cast(pl.Int64) * 12)
    )
    iso = pl.format(
        "{}-{}-{} {}:{}:{}.{}",
        pl.when(spelled_as_date & (full_year > 0)).then(full_year).cast(pl.String).str.zfill(4),
        month_number,
        day,
        hour,
        pl.col("minute").fill_null("00"),
        pl.col("second").fill_null("00"),
        pl.col("fraction").fill_null("0").str.slice(0, 6),
    )
    moment = iso.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    return parts.select(moment - _zone_offset()).to_series()


def _whole(digits: pl.Expr) -> pl.Expr:
    return digits.cast(pl.Int64, strict=False)


def _zone_offset() -> pl.Expr:
    zone = pl.col("zone").str.replace(":", "")
    minutes = _whole(zone.str.slice(1, 2)) * 60 + _whole(zone.str.slice(3, 2)).fill_null(0)
    signed = pl.when(zone.str.starts_with("-")).then(-minutes).otherwise(minutes)
    return pl.duration(minutes=signed.fill_null(0))


def date_pattern(cell: str, order: str) -> str:
    """Return the `strftime` pattern of a date like `cell`."""
    first = re.match(_PARTS, unicodedata.normalize("NFKC", cell).upper())
    if first is None:
        return ColumnFormat.date_pattern
    gap = first["gap"]
    if gap == "年":
        return "%Y年%m月%d日"
    if first["a"].isalpha():
        return "%b %d, %Y"
    fields = {"d": "%d", "m": "%b" if first["b"].isalpha() else "%m", "y": "%Y"}
    if len(first["a"]) == 4:
        order = "ymd"
    elif first["b"].isalpha():
        order = "dmy"
    return str(gap).join(fields[letter] for letter in order)
