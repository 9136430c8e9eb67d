"""What a column's name says: its role and, around that, its unit, its period and what it qualifies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from app.ingest.recognition.layout import Layout, known, word_lists
from app.ingest.values import calendar, exposures, labels
from app.ingest.values.units import CONCENTRATION, FRACTION, POLLUTANTS, QUANTITIES
from app.ingest.values.words import fits, fold, plain, runs, spans, split

TIME_ROLES = ("time", "end", "date", "clock", "day", "elapsed_s")
FLAG_ROLES = ("validity", "flag", "flagged", "remark")
QUALIFIERS = ("unit", "verification", *FLAG_ROLES)
# Roles that no option can give: a column for one month or year, and one that only mentions a pollutant.
MEAN, MENTION = "mean", "mention"
# Ranks. Between GIVEN and WORDY lie those of the layout's own names.
GIVEN, WORDY, UNEXPLAINED, DOUBTFUL = -1, 100, 200, 300
LONGEST_NAME, MOST_WORDS = 5, 24

_BESIDE = (
    dict.fromkeys((*TIME_ROLES, "hour"), "beside_time")
    | dict.fromkeys(("lon", "lat", "x", "y"), "beside_place")
    | dict.fromkeys(QUALIFIERS, "beside_qualifier")
    | {"pollutant": "beside_pollutant", "period": "beside_period"}
)
_LONGER = re.compile(
    r"\b(daily|weekly|monthly|annual|yearly|running|rolling|moving|floating|gleitend\w*|(tages|monats|jahres)[mw]\w+"
    r"|diari[oa]|mensual|anual|octohorari[oa]|media (movil|mobile)|journali\w+|annuel\w*|glissante?|giornalier[oa]"
    r"|(24|8|eight|acht) ?(h|hr|hrs|hours?|hourly|g|hmw|stunden\w*))\b"
)
_SOME_UNIT = re.compile(rf"({FRACTION})?[^\s(\[_]*/ ?(l|dl|[cd]?m\^?[23]|kg|mol)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    index: int
    name: str
    role: str
    rank: int = 0  # lower is better
    unit: str = ""  # the words that state it
    period: str = ""  # the words that say that it is a mean over more than an hour
    about: str | None = None  # the quantity that a qualifier, a mean or a mention is about
    owner: str = ""  # the words beside a pollutant that nothing explains, which may be a station's name
    label: calendar.Label | exposures.Exposure | None = None
    part: int = 0  # 1 or 2, where its entries hold both a start and an end
    joined: tuple[int, ...] = ()  # the columns that follow it, where several make one entry


class Vocabulary:
    """The names of each role in a layout. Those that the user has `given` go before all others."""

    def __init__(self, layout: Layout, given: Layout | None = None) -> None:
        self._given = given.columns if given else {}
        self._exact: dict[str, tuple[str, int]] = {}
        self._patterns: list[tuple[str, str, int]] = []
        for role, patterns in layout.columns.items():
            for rank, pattern in enumerate([] if role in self._given else patterns):
                if re.search(r"[*?+]", pattern):
                    self._patterns.append((pattern, role, rank))
                else:
                    self._exact.setdefault(fold(pattern), (role, rank))

    def columns(self, names: list[str]) -> list[Column]:
        given = [(one, role, GIVEN) for role, patterns in self._given.items() for one in patterns]
        chosen = [column for entry in given for column in _fitting(names, *entry)]
        fitting = [column for entry in self._patterns for column in _fitting(names, *entry)]
        taken = {column.index for column in chosen if not column.joined}
        found = {column.index: column for column in reversed(fitting) if column.index not in taken}
        for index, name in enumerate(names):
            if index not in taken and index not in found and (column := self._column(index, name)):
                found[index] = column
        return [*chosen, *(column for _, column in sorted(found.items()) if column.role not in self._given)]

    def quantity(self, text: str) -> Column | None:
        """Of an entry that names what its row holds."""
        return self._column(0, text)

    def _column(self, index: int, name: str) -> Column | None:
        if not fold(name):
            return None
        # Canada writes each name in two languages.
        if found := self._exact.get(fold(name.partition("//")[0])):
            return Column(index, name, *found, period=longer_mean(name))
        return self._of_period(index, name) or self._of_pollutant(index, name) or self._of_role(index, name)

    def _of_period(self, index: int, name: str) -> Column | None:
        """`Jan`, `2019`, `NO2 annual mean 2019` or `4 Jan - 1 Feb`."""
        if not (found := exposures.find(plain(name)) or calendar.find(plain(name))):
            return None
        label, rest = found
        rank, unexplained = _rank(CONCENTRATION.without_unit(split(rest)))
        said = self._of_pollutant(index, rest) if unexplained else _measured(Column(index, rest, "value", rank))
        if said is None or said.rank >= DOUBTFUL or said.role not in ("value", *POLLUTANTS):
            return None
        return replace(said, name=name, role=MEAN, about=said.role if said.role != "value" else None, label=label)

    def _of_pollutant(self, index: int, name: str) -> Column | None:
        text = _SOME_UNIT.sub(lambda unit: " " * len(unit[0]), plain(name))
        places = spans(text)[:MOST_WORDS]
        words, lists = [fold(word[0]) for word in places], word_lists()
        mentions = [(_pollutants()[run], at) for run, at in runs(words, LONGEST_NAME) if run in _pollutants()]
        if not mentions:
            return None
        pollutant, at = min(mentions, key=lambda mention: mention[1].start)
        named = {place for _, where in mentions for place in range(where.start, where.stop)}
        rest = CONCENTRATION.without_unit([word for place, word in enumerate(words) if place not in named])
        column = _measured(Column(index, name, pollutant))
        # As in "lead in PM10". A mean's maximum stays the pollutant's, so that it is refused for what it is.
        is_host = words[at.start - 1 : at.start] in (["in"], ["im"], ["as"], ["als"])
        excluded = {*rest} & (lists["no_concentration"] | lists["other_substances"])
        if is_host or len({one for one, _ in mentions}) > 1 or excluded - ({"max"} if column.period else set()):
            return Column(index, name, MENTION, about=pollutant)
        rank, unexplained = _rank(rest)
        if qualifier := self._qualifier(unexplained):
            return Column(index, name, qualifier, WORDY, about=pollutant)
        if not unexplained - excluded:
            return replace(column, rank=rank)
        before, after = text[: places[at.start].start()], text[places[at.stop - 1].end() :]
        owner = before if unexplained & {*split(before)} else re.sub(r"\W*\bpp[bm]\b\W*", "", after)
        is_measured = column.unit or {*rest} & {"concentration", "conc"}
        return replace(column, rank=UNEXPLAINED if is_measured else DOUBTFUL, owner=owner.strip(" _-:,.()[]"))

    def _qualifier(self, words: set[str]) -> str | None:
        roles = {self._exact[word][0] for word in words if word in self._exact}
        return next((role for role in QUALIFIERS if role in roles), None)

    def _of_role(self, index: int, name: str) -> Column | None:
        """A known name, with anything in brackets, and beside it only such words as its role allows."""
        outer, *bracketed = re.split(r"[(\[]", name, maxsplit=1)
        words, lists = split(outer)[:MOST_WORDS], word_lists()
        for run, at in runs(words, LONGEST_NAME):
            if run not in self._exact:
                continue
            role, rank = self._exact[run]
            rest = words[: at.start] + words[at.stop :]
            column = Column(index, name, role, rank + WORDY * bool(rest))
            allowed = lists[_BESIDE[role]] if role in _BESIDE else ()
            if role in ("value", *POLLUTANTS):
                rank, unexplained = _rank(CONCENTRATION.without_unit(rest))
                if not unexplained:
                    return _measured(replace(column, rank=rank) if rest else column)
            elif role in QUANTITIES:
                unexplained = _rank(QUANTITIES[role].without_unit(rest))[1]
                if qualifier := self._qualifier(unexplained):
                    return Column(index, name, qualifier, about=role)
                if not unexplained:
                    unit = " ".join([*rest, *bracketed])
                    is_unit = QUANTITIES[role].conversion(unit) or _rank(split(unit))[1]
                    return replace(column, unit=unit.rstrip(")]") if is_unit else "", period=longer_mean(name))
            elif all(word in allowed or (word.isdigit() and "utc" in rest) for word in rest):
                return column
        return None


def quantity(text: str, layout: Layout) -> str | None:
    """What a row holds, from a publisher's code or a name. Empty if it is nothing of ours, and None if it may be."""
    codes = {labels.code(own): meaning for own, meaning in layout.codes.items()}
    if labels.code(text) in codes:
        return codes[labels.code(text)]
    said = Vocabulary(layout).quantity(text.strip())
    if said is None or said.role not in QUANTITIES or said.period:
        return ""
    return None if said.owner else said.role


def longer_mean(name: str) -> str:
    found = _LONGER.search(" ".join(split(name)))
    return found[0] if found else ""


def pollutants_in(text: str) -> set[str]:
    return {_pollutants()[run] for run, _ in runs(split(text), LONGEST_NAME) if run in _pollutants()}


def is_other_substance(text: str) -> bool:
    return any(word in word_lists()["other_substances"] or re.fullmatch(r"pm\d+", word) for word in split(text))


def indices(names: list[str], pattern: str) -> list[int]:
    """The columns that a name means: as it is written, by number as in `#3`, or else whatever its spelling and unit."""
    if pattern in names:
        return [index for index, name in enumerate(names) if name == pattern]
    if re.fullmatch(r"#\d{1,5}", pattern):
        return [index for index in [int(pattern[1:]) - 1] if 0 <= index < len(names)]
    whole = [index for index, name in enumerate(names) if name and fits(name, [pattern])]
    starts = (re.split(r"[(\[]| in |[ _]\S+/\S+$|[ _]pp[bm]$", name)[0] for name in names)
    return whole or [index for index, start in enumerate(starts) if start and fits(start, [pattern])]


def is_among(names: list[str], pattern: str) -> bool:
    return any(_fitting(names, pattern, "", 0))


def _fitting(names: list[str], pattern: str, role: str, rank: int) -> Iterator[Column]:
    """`A+B` is one column made of two, unless a column has that very name."""
    if "+" in pattern and pattern not in names:
        parts = [indices(names, part.strip())[:1] for part in pattern.split("+")]
        if all(parts):
            first, *others = (part[0] for part in parts)
            yield Column(first, "+".join(names[part[0]] for part in parts), role, rank, joined=tuple(others))
        return
    for index in indices(names, pattern):
        column = Column(index, names[index], role, rank)
        if role in ("value", *POLLUTANTS):
            column = _measured(column)
        elif role in QUANTITIES:
            # The first word is the name, even if it is `F` or `K`.
            rest = " ".join(split(column.name)[1:])
            column = replace(column, unit=rest if QUANTITIES[role].conversion(rest) else "")
        yield column


def _measured(column: Column) -> Column:
    """With the unit and the period that the name of a concentration states."""
    name = plain(column.name)
    unit = _SOME_UNIT.search(name)
    stated = name if CONCENTRATION.conversion(name) else unit[0] if unit else ""
    return replace(column, unit=stated, period=longer_mean(name))


def _rank(words: list[str]) -> tuple[int, set[str]]:
    """Of a value with these words beside its name, and those of them that nothing explains."""
    lists, said = word_lists(), {*_LONGER.sub("", " ".join(words)).split()}
    steps = 2 * len(said & lists["third"]) + bool(said & lists["second"]) - bool(said & lists["best"])
    return WORDY + steps, said - lists["beside_value"] - lists["best"] - lists["second"] - lists["third"]


@cache
def _pollutants() -> dict[str, str]:
    return {fold(name): pollutant for pollutant in POLLUTANTS for name in known()["table"].columns[pollutant]}
