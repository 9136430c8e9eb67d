"""Months and years by name, as they label a tube's result: `2019`, `Jan-19`, `2019-01`, `March`."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

_NAMES = (
    "jan|january|januar|jänner|januari|janvier|janv|ene|enero|gennaio|janeiro",
    "feb|february|februar|februari|fév|février|févr|febrero|febbraio|fevereiro",
    "mar|march|märz|mär|mrz|maart|mrt|mars|marzo|março",
    "apr|april|avril|avr|abr|abril|aprile",
    "may|mai|mei|mayo|maggio|maio",
    "jun|june|juni|juin|junio|giugno|junho",
    "jul|july|juli|juillet|juil|julio|luglio|julho",
    "aug|august|augustus|aoû|août|ago|agosto",
    "sep|sept|september|septembre|septiembre|settembre|setembro",
    "oct|october|okt|oktober|octobre|octubre|ottobre|outubro",
    "nov|november|novembre|noviembre|novembro",
    "dec|december|dez|dezember|décembre|déc|dic|diciembre|dicembre|dezembro",
)
MONTHS = {name: number for number, names in enumerate(_NAMES, 1) for name in names.split("|")}
_NAME = rf"(?<![^\W\d_])(?P<month>{'|'.join(_NAMES)})(?![^\W\d_])\.?"
YEAR = r"(?<!\d)(?P<year>19[789]\d|20\d\d)(?!\d)"
_MIDNIGHT = r"(?:[ T]00:00(?::00(?:\.0+)?)?)?"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"^(?:0?1[-./ ])?{_NAME}[-/_ ']*(?P<year>\d{{4}}|\d\d){_MIDNIGHT}$",
        rf"{_NAME}[-/_ ']*(?P<year>\d{{4}}|\d\d)(?!\d)",
        rf"{YEAR}[-/_ ]*{_NAME}",
        # A spreadsheet turns a month into its first day.
        rf"{YEAR}[-/_.](?P<month>0?[1-9]|1[012])(?:[-/]01{_MIDNIGHT})?$",
        rf"^(?:0?1[./])?(?P<month>0?[1-9]|1[012])[./-]{YEAR}$",
        _NAME,
        rf"{YEAR}(?:\.0)?",
    )
]


@dataclass(frozen=True)
class Label:
    year: int | None
    month: int | None
    days: tuple[date, date] | None = None  # of an exposure, which starts in that month

    def __str__(self) -> str:
        if self.days:
            return " to ".join(map(str, self.days))
        return " ".join([str(self.year or ""), _NAMES[self.month - 1][:3].title() if self.month else ""]).strip()


def find(text: str) -> tuple[Label, str] | None:
    """The month or year that a text names, and its other words."""
    for form in _FORMS:
        if found := form.search(text):
            year, month = (found.groupdict().get(part) or "0" for part in ("year", "month"))
            century = 0 if len(year) != 2 else 2000 if year < "70" else 1900
            number = int(month) if month.isdigit() else MONTHS.get(month.lower())
            return Label(century + int(year) or None, number or None), f"{text[: found.start()]} {text[found.end() :]}"
    return None


def whole(text: str) -> Label | None:
    """Of a text that says nothing else."""
    found = find(text.strip())
    return found[0] if found and not found[1].strip() else None


def period(parts: str) -> tuple[date, date] | None:
    """From labels that are parted by `|` and add up, as `2019|March`. A month may be its number."""
    if days := re.fullmatch(r"([\d-]{10}) to ([\d-]{10})(?:\|(\d{4}))?", parts):
        with suppress(ValueError):
            first, end = map(date.fromisoformat, days.group(1, 2))
            return (first, end) if first.year <= int(days[3] or first.year) <= end.year else None
    labels = [
        Label(None, int(part)) if re.fullmatch(r"0?[1-9]|1[012]", part) else whole(part) for part in parts.split("|")
    ]
    year, month = (
        next((getattr(one, name) for one in labels if getattr(one, name, None)), None) for name in ("year", "month")
    )
    if not all(labels) or not year or year > 9000:
        return None
    last = month or 12
    return date(year, month or 1, 1), date(year + last // 12, last % 12 + 1, 1)
