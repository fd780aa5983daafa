"""Read dates and times in the common spellings."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import polars as pl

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
_MONTH_NAMES = (
    *("JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE", "JULY", "AUGUST"),
    *("SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER"),
)
_MONTHS = {"SEPT": 9} | {
    spelling: number for number, name in enumerate(_MONTH_NAMES, 1) for spelling in (name, name[:3])
}
# As in POSIX, a two-digit year from 69 up is in the twentieth century.
_CENTURY_PIVOT = 69
SERIAL_EPOCH = datetime(1899, 12, 30)


@dataclass(frozen=True)
class DateStyle:
    """How a column spells its dates, as `strftime` patterns."""

    date: str = "%Y-%m-%d"
    before_time: str = " "

    def spell(self, moments: pl.Series) -> pl.Series:
        if not isinstance(moments.dtype, pl.Datetime):
            return moments.dt.to_string(self.date)
        zone = "%:z" if moments.dtype.time_zone else ""
        return moments.dt.to_string(f"{self.date}{self.before_time}%H:%M:%S%.f{zone}")


def iso_dates(cells: pl.Series) -> tuple[pl.Series, DateStyle] | None:
    """The fast path: the column as dates if every cell is in one plain ISO 8601 form."""
    day, time = r"[0-9]{4}-[0-9]{2}-[0-9]{2}", r"[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,6})?"
    for gap in ("", " ", "T"):
        pattern = f"^{day}{gap}{time}$" if gap else f"^{day}$"
        if cells.head(20).str.contains(pattern).all() and cells.str.contains(pattern).all():
            if gap:
                form = f"%Y-%m-%d{gap}%H:%M:%S%.f"
                moments = cells.str.to_datetime(form, time_unit="us", strict=False)
            else:
                moments = cells.str.to_date("%Y-%m-%d", strict=False)
            if moments.null_count() == cells.null_count() and (moments.dt.year() > 0).all():
                return moments, DateStyle(before_time=gap or " ")
    return None


def read_dates(cells: pl.Series, order: str | None) -> dict[str, tuple[pl.Series, DateStyle]]:
    """The column as read in each plausible order of day, month and year; null where unfit."""
    tidy = cells.str.normalize("NFKC").str.to_uppercase()
    parts = tidy.str.extract_groups(_PARTS).struct.unnest()
    if parts["a"].null_count() == len(parts):
        return {}
    orders = [order] if order else ["dmy", "mdy"]
    short = parts.filter(_short())
    # Years vary less than days do, so 24/01/31 may be led by its year.
    if not order and short["a"].n_unique() < short["c"].n_unique():
        orders.append("ymd")
    return {
        order: (_assemble(parts, order).alias(cells.name), _style(parts, tidy, order))
        for order in orders
    }


def dates_from_numbers(cells: pl.Series) -> pl.Series:
    """Dates from 20240131, or from a spreadsheet's count of days."""
    compact = cells.str.extract("^([12][0-9]{7})$").str.to_datetime(
        "%Y%m%d", time_unit="us", strict=False
    )
    days = pl.lit(cells.cast(pl.Float64, strict=False))
    milliseconds = (pl.when(days.is_between(61, 200_000)).then(days) * 86_400_000).round()
    serial = pl.lit(SERIAL_EPOCH) + pl.duration(milliseconds=milliseconds.cast(pl.Int64))
    return compact.fill_null(pl.select(serial).to_series())


def _short() -> pl.Expr:
    return pl.all_horizontal(pl.col("a", "b", "c").str.contains("^[0-9]{2}$"))


def _assemble(parts: pl.DataFrame, order: str) -> pl.Series:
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
        .then(_whole(year) + pl.when(_whole(year) < _CENTURY_PIVOT).then(2000).otherwise(1900))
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
    if parts["zone"].is_not_null().any():
        moment = (moment - _zone_offset()).dt.replace_time_zone("UTC")
    elif parts["hour"].is_null().all():
        moment = moment.dt.date()
    return parts.select(moment).to_series()


def _whole(digits: pl.Expr) -> pl.Expr:
    return digits.cast(pl.Int64, strict=False)


def _zone_offset() -> pl.Expr:
    zone = pl.col("zone").str.replace(":", "")
    minutes = _whole(zone.str.slice(1, 2)) * 60 + _whole(zone.str.slice(3, 2)).fill_null(0)
    signed = pl.when(zone.str.starts_with("-")).then(-minutes).otherwise(minutes)
    return pl.duration(minutes=signed.fill_null(0))


def _style(parts: pl.DataFrame, cells: pl.Series, order: str) -> DateStyle:
    first = parts.filter(pl.col("a").is_not_null()).row(0, named=True)
    before_time = "T" if cells.str.contains("[0-9]T[0-9]").any() else " "
    gap = first["gap"]
    if gap == "年":
        return DateStyle("%Y年%m月%d日", before_time)
    if first["a"].isalpha():
        return DateStyle("%b %d, %Y", before_time)
    fields = {"d": "%d", "m": "%b" if first["b"].isalpha() else "%m", "y": "%Y"}
    if len(first["a"]) == 4:
        order = "ymd"
    elif first["b"].isalpha():
        order = "dmy"
    return DateStyle(gap.join(fields[letter] for letter in order), before_time)
