"""Read one cell as a date, to the hour and as its clock showed it, whatever its time zone."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

from topicmodels._extras import require
from topicmodels._groups._periods import DAY_FIRST, PARTS

_CLOCK = re.compile(
    r"(?<![\d:+])(\d\d?):[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?(?:\s*([AaPp])\.? ?[Mm]\b\.?)?"
)
_MIDNIGHT = "00:00"
_COMPACT = re.compile(r"((?:19|20)\d{6})T?(\d\d)([0-5]\d)(?:[0-6]\d(?:\.\d+)?)?(?:Z|[-+][\d:]+)?")
_EPOCH = re.compile(r"(\d{9,10})(?:\d{3})??(?:\.\d*)?")
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d*)?(?:[Ee][-+]?\d+)?")
_YEAR_OR_DAY = re.compile(r"([12]\d{3}(?:\d{4})?)(?:\.0*)?")
_YEAR_LAST = re.compile(r"(?<![\d:/.+-])(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)(?![\d:])")
# Names of zones that dateutil does not know: "(Central European Time)", "[Europe/Paris]".
_ZONE_NAME = re.compile(r"(?:\(.*\)|\[.*\]| [A-Z][a-z]+/[A-Z][\w/-]+)$")
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
# A part that differs between the readings with these two defaults is not in the cell.
_DEFAULTS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 15, 1))
_PROBE = datetime(2015, 11, 24, 17, tzinfo=UTC)
_LONGEST_DATE = 100


class Reading(NamedTuple):
    """What a cell may mean.

    Attributes:
        day_first: The moment if days come before months, or None if the cell rules that out.
        month_first: The reverse. Where a cell has no such choice, the two are the same.
        n_parts: How many of year, month, day and hour the cell gives.
        short: The three numbers of a date such as 24/02/15, which could begin with its year.
    """

    day_first: datetime | None = None
    month_first: datetime | None = None
    n_parts: int = 0
    short: tuple[int, int, int] | None = None

    def moment(self, order: str) -> datetime | None:
        return self.day_first if order == DAY_FIRST else self.month_first

    def at(self, hour: int) -> "Reading":
        first, second = (moment and moment.replace(hour=hour) for moment in self[:2])
        return Reading(first, second, self.n_parts + (self.n_parts == 3), self.short)


def make_reader(format: str | None) -> Callable[[str], Reading]:
    """Return a function that reads a cell, by a ``strptime`` format or else by dateutil."""
    # dateutil is slow, so it sees each day once, with the time of day taken out.
    read_day = cache(_dateutil_reader())
    at_hour, from_epoch = cache(Reading.at), cache(_from_epoch)

    def read(cell: str) -> Reading:
        if len(cell) > _LONGEST_DATE:
            return Reading()
        if compact := _COMPACT.fullmatch(cell):
            cell = "{} {}:{}".format(*compact.groups())
        elif epoch := _EPOCH.fullmatch(cell):
            return from_epoch(int(epoch[1]) // 3600)
        elif _NUMBER.fullmatch(cell):
            # dateutil would make a date of almost any number.
            number = _YEAR_OR_DAY.fullmatch(cell)
            return read_day(number[1]) if number else Reading()
        clock = _CLOCK.search(cell)
        if clock is None:
            return read_day(cell)
        if (hour := _hour(clock)) is None:
            return Reading()
        return at_hour(read_day(cell[: clock.start()] + _MIDNIGHT + cell[clock.end() :]), hour)

    return read if format is None else _format_reader(format, read)


def _hour(clock: re.Match[str]) -> int | None:
    hour = int(clock[1])
    if clock[2] and hour <= 12:
        return hour % 12 + 12 * (clock[2] in "Pp")
    return hour if hour < 24 else None


def _from_epoch(hours: int) -> Reading:
    moment = datetime(1970, 1, 1) + timedelta(hours=hours)
    return Reading(moment, moment, len(PARTS))


def _dateutil_reader() -> Callable[[str], Reading]:
    dateutil = require("dateutil.parser")
    rules = dateutil.parserinfo()
    # dateutil would choose the century by today's date. This is strptime's rule.
    rules.convertyear = lambda year, century_specified=False: (
        year if century_specified or year > 99 else year + (1900 if year > 68 else 2000)
    )
    parser = dateutil.parser(rules)

    def parse(text: str) -> tuple[datetime | None, int]:
        try:
            one, other = (parser.parse(text, default, ignoretz=True) for default in _DEFAULTS)
        except (ValueError, ArithmeticError):
            return None, 0
        n_parts = _count_equal_parts(one, other)
        return one if n_parts else None, n_parts

    def read(text: str) -> Reading:
        text = _ZONE_NAME.sub("", text)
        found = _YEAR_LAST.search(text)
        if found is None:
            moment, n_parts = parse(text)
            return Reading(moment, moment, n_parts)
        # Left to itself, dateutil would swap the day and the month wherever that makes a date.
        first, second, last = map(int, found.groups())
        year = rules.convertyear(last, len(found[3]) == 4)
        before, after = text[: found.start()], text[found.end() :]
        day_first, day_parts = parse(f"{before}{year:04}-{second:02}-{first:02}{after}")
        month_first, month_parts = parse(f"{before}{year:04}-{first:02}-{second:02}{after}")
        short = (first, second, last) if len(found[3]) == 2 else None
        return Reading(day_first, month_first, max(day_parts, month_parts), short)

    return read


def _format_reader(format: str, read_freely: Callable[[str], Reading]) -> Callable[[str], Reading]:
    try:
        n_parts = _count_equal_parts(_PROBE, datetime.strptime(_PROBE.strftime(format), format))
    except (ValueError, re.error) as error:
        raise ValueError(
            f"{format!r} is not a format of dates ({error}). Write one such as %d/%m/%Y %H:%M."
        ) from error

    @cache
    def parse(text: str) -> Reading:
        try:
            moment = datetime.strptime(text, format).replace(tzinfo=None)
        except ValueError:
            return Reading()
        return Reading(moment, moment, n_parts)

    def read(cell: str) -> Reading:
        # A workbook's true dates arrive in ISO form, among those that were typed as text.
        if _ISO.match(cell) and not format.startswith("%Y"):
            return read_freely(cell)
        # A format may leave out the time of day that follows the date.
        clock = None if ":" in format else _CLOCK.search(cell)
        if clock is None or (hour := _hour(clock)) is None:
            return parse(cell)
        return parse(cell[: clock.start()].rstrip(" ,T")).at(hour)

    return read


def _count_equal_parts(one: datetime, other: datetime) -> int:
    unequal = (at for at, part in enumerate(PARTS) if getattr(one, part) != getattr(other, part))
    return next(unequal, len(PARTS))
