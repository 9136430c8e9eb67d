"""Entries that hold words: identifiers, pollutants, flags, site types. Each distinct word is judged once."""

import re
from collections.abc import Callable
from typing import Any

import polars as pl

from app.ingest.values import words
from app.ingest.values.words import fold

_SITE_TYPES = {
    "traffic": "traffic|trafic|verkehr|roadside|kerbside|curbside|street|stra(ss|a)[et]|motorway|highway|snelweg",
    "industrial": "industr",
    "background": "background|hintergrund|fond|suburban|rural|achtergrond|waterway",
}
_METHODS = {
    "passive": "passi|tube|diffusi|palmes|ogawa|radiello|badge|buis|rohrchen",
    "gravimetric": "gravimet|filter|^[lh]vs$|volumesampler",
    "reference": "referen|automat|[ck]ontinu|active|analy[sz]|monitor|sensor|chemilum|optical|uv|teom|beta|bam|fem",
}
_YES = ("1", "true", "yes", "t", "y", "ja", "j", "oui", "si", "sí", "wahr", "vrai")
_NO = ("0", "false", "no", "f", "n", "nein", "non", "nee", "falsch", "faux")
_DAY = re.compile(
    r"1?day|p?1d|d1|tageswerte?|(media|moyenne)?(diari[oa]|journaliere?|giornalier[oa])|"
    r"24g|24hours|24h(r|our|ourly)?|(daily|24h(r|our|ourly)?)(mean|average|avg)?|tagesmittel(wert)?|1?tmw"
)
_NO_PLAIN_MEAN = re.compile(
    "max|running|rolling|moving|floating|gleitend|movil|mobile|glissant|percentile|median|capture"
)
_HOUR_OR_LESS = re.compile(
    r"1?h(rs?|ours?|ourly)?|1g|60|pt1h|\d*min(s|utes?)?(mean|average)?|1|0\d+|raw|var|(einstundenmittelwert|onehouraverage).*|1smw|"
    r"(1?h(r|our|ourly)?)?(mean|average|avg)|uur|stunde(n(mittel)?(werte?)?)?|(moyenne)?horaire.*|"
    r"(media|valore?)?h?orari[oa]|h1"
)


def mapped(entries: pl.Series, meaning: Callable[[str], Any], dtype: type[pl.DataType]) -> pl.Series:
    texts = entries.cast(pl.String)
    distinct = texts.drop_nulls().unique()
    meanings = pl.Series([meaning(text) for text in distinct], dtype=dtype)
    return texts.replace_strict(distinct, meanings, default=None, return_dtype=dtype)


def identifier(entries: pl.Series, extract: str | None) -> pl.Series:
    texts = entries.cast(pl.String)
    distinct = parts = texts.drop_nulls().unique()
    if extract:
        groups = distinct.str.strip_chars().str.extract_groups(extract).struct.unnest()
        parts = groups.select(pl.coalesce(pl.all(), distinct)).to_series()
    tidied = pl.Series([_whole(words.tidy(part)) or None for part in parts], dtype=pl.String)
    return texts if tidied.equals(distinct) else texts.replace_strict(distinct, tidied, default=None)


def _whole(text: str) -> str:
    """A column of numbers with a gap comes out of pandas as 8.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", text)


def code(text: str) -> str:
    """A publisher's code or flag, however a spreadsheet has spelled it: `08`, `8.0` and `8E+00` are `8`."""
    plain = words.plain(text).strip().casefold().replace("−", "-")
    return f"{float(plain):.15g}" if re.fullmatch(r"[-+]?\d+(\.\d*)?(e[-+]\d\d?)?", plain) else plain


def is_longer_than_hour(period: str) -> bool:
    return not _HOUR_OR_LESS.fullmatch(fold(period))


def is_day(period: str) -> bool:
    return bool(_DAY.fullmatch(fold(period)))


def is_day_or_longer(period: str) -> bool:
    return is_day(period) or bool(re.fullmatch("1?(week|month|year)|p1[wmy]|[wmyj]1", fold(period)))


def is_plain_mean(period: str) -> bool:
    """As far as its name tells: neither a running mean nor another statistic."""
    return not _NO_PLAIN_MEAN.search(fold(period))


def method(text: str) -> str | None:
    return next((kind for kind, names in _METHODS.items() if re.search(names, fold(text))), None)


def site_type(text: str) -> str | None:
    return next((kind for kind, names in _SITE_TYPES.items() if re.search(names, fold(text))), None)


def truth(text: str) -> bool | None:
    word = text.strip().casefold().removesuffix(".0").removesuffix(".00")
    return True if word in _YES else False if word in _NO else None
