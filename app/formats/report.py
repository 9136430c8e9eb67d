"""An evaluation as one self-contained page."""

from collections.abc import Iterator, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader

from app.assessment import wording
from app.formats import charts
from app.formats.charts import Chart, Curve
from app.formats.quantities import POLLUTANTS

Evaluation = Mapping[str, Any]  # as served in JSON

METHODS = {"model": "airgrid", "prior": "its prior", "kriging": "kriging", "idw": "inverse distance"}
PROTOCOLS = {
    "unseen": "Where no station stands",
    "unseen_nowcast": "Where no station stands, newest hour",
    "outage": "A station is out",
    "outage_nowcast": "A station is out, newest hour",
    "remask": "A fifth of the readings is missing",
}
MEANS = {"left_out_means": "Tubes and other means, left out", "left_out_stations": "Stations' means, left out"}
WITHOUT = "without_"
STRESSES = {
    "fewer_stations": "Stations still reporting",
    "fewer_hours": "Share of the readings left",
    "noise": "Sensor noise, µg/m³",
    "steps": "Steps of the denoiser",
}
CALIBRATED = (0.85, 0.95)

_templates = Environment(loader=PackageLoader("app.formats", "."), autoescape=True, trim_blocks=True)


def verdicts(evaluation: Evaluation) -> dict[str, str]:
    """By pollutant, whether the map can be trusted where no station stands."""
    found = {}
    for pollutant in dict.fromkeys(result["pollutant"] for result in evaluation["results"]):
        name, scores = POLLUTANTS[pollutant], _scores(evaluation, pollutant)
        sentences = []
        if "unseen" in scores and any(station["pollutant"] == pollutant for station in evaluation["stations"]):
            sentences.append(f"where no station stands, the map {_judged(scores['unseen'])}")
        if means := next((scores[protocol] for protocol in MEANS if protocol in scores), None):
            sentences.append(
                f"at {means['model']['count']} sites left out, a period's mean {_judged(means)}{_added(means)}"
            )
        said = (
            " And ".join(sentences) or "too few stations to test the map where none stands. Go by its wide intervals."
        )
        found[pollutant] = f"{name}: {said}"
    return found


def objectives(evaluation: Evaluation) -> dict[str, str]:
    """By pollutant, whether FAIRMODE's objective is met, and where the map fails."""
    return {objective["pollutant"]: _objective(objective, evaluation) for objective in evaluation["objectives"]}


def _objective(objective: Mapping[str, Any], evaluation: Evaluation) -> str:
    stations = [one for one in evaluation["stations"] if one["pollutant"] == objective["pollutant"]]
    outcome = "met" if objective["met"] else "not met"
    said = f"FAIRMODE's objective, that 90 % of the stations pass its indicators, is {outcome}."
    failing = [one for one in stations if max(one["mqi"] or 0, one.get("annual_mqi") or 0) > 1]
    too_sure = [one for one in stations if one not in failing and one["score"]["coverage"] < wording.OVERCONFIDENT]
    for words, named in (("fails", failing), ("is too sure", too_sure)):
        each = [
            f"{s['station_id']} (bias {s['bias']:+.1f} µg/m³, held {100 * s['score']['coverage']:.0f} %)" for s in named
        ]
        said += f" The map {words} at {wording.listed(each, len(each))}." * bool(each)
    return said


def _judged(scores: Mapping[str, Any]) -> str:
    ours, (low, high) = scores["model"], CALIBRATED
    judgement = "too narrow" if ours["coverage"] < low else "cautious" if ours["coverage"] > high else "about right"
    return (
        f"is off by {ours['mae']:.1f} µg/m³ on average (inverse distance: {scores['idw']['mae']:.1f}). "
        f"Its 90 % interval held the truth {100 * ours['coverage']:.0f} % of the time: {judgement}."
    )


def _added(scores: Mapping[str, Any]) -> str:
    errors = [
        f"{score['mae']:.1f} {method.replace('_', ' ')}"
        for method, score in scores.items()
        if method.startswith(WITHOUT)
    ]
    return f" The error would be {', '.join(errors)}." if errors else ""


def to_html(evaluation: Evaluation) -> bytes:
    page = _templates.get_template("report.html").render(
        evaluation=evaluation,
        scores_of=lambda pollutant: _scores(evaluation, pollutant),
        figures_of=lambda pollutant: map(charts.to_figure, _charts(evaluation, pollutant)),
        pollutants=POLLUTANTS,
        protocols=PROTOCOLS,
        means=MEANS,
        methods=METHODS,
    )
    return page.encode()


def _scores(evaluation: Evaluation, pollutant: str) -> dict[str, dict[str, Any]]:
    """By protocol and method."""
    table: dict[str, dict[str, Any]] = {}
    for result in evaluation["results"]:
        if result["pollutant"] == pollutant and result["setting"] is None:
            table.setdefault(result["protocol"], {})[result["method"]] = result["score"]
    return table


def _charts(evaluation: Evaluation, pollutant: str) -> Iterator[Chart]:
    def of_pollutant(kind: str) -> list[Any]:
        return [entry for entry in evaluation[kind] if entry["pollutant"] == pollutant]

    if stations := of_pollutant("stations"):
        yield from _station_charts([station | station["score"] for station in stations])
    curves = [
        Curve(PROTOCOLS[curve["protocol"]], list(zip(curve["nominal"], curve["observed"], strict=True)))
        for curve in of_pollutant("reliability")
    ]
    if curves:
        yield Chart("Reliability", "Quantile", "Share of readings below it", curves, guide=[(0, 0), (1, 1)])
    if weights := evaluation["radii_attention"].get(pollutant):
        points = [(radius_m / 1000, weight) for radius_m, weight in zip(evaluation["radii_m"], weights, strict=True)]
        yield Chart("Which surroundings matter", "Buffer radius, km", "Attention", [Curve("airgrid", points)])
    for protocol, setting in STRESSES.items():
        results = [result for result in of_pollutant("results") if result["protocol"] == protocol]
        lines = [
            Curve(
                label, [(result["setting"], result["score"]["mae"]) for result in results if result["method"] == method]
            )
            for method, label in METHODS.items()
        ]
        if results:
            yield Chart(f"Error against: {setting}", setting, "MAE, µg/m³", [line for line in lines if line.points])


def _station_charts(stations: list[Mapping[str, Any]]) -> Iterator[Chart]:
    names = [station["station_id"] for station in stations]

    def dots(label: str, measure: str) -> Curve:
        return Curve(label, [(s[measure], row) for row, s in enumerate(stations) if s.get(measure) is not None], False)

    def upright(x: float) -> list[tuple[float, float]]:
        return [(x, -0.5), (x, len(names) - 0.5)]

    def by_distance(label: str, measure: str) -> Curve:
        return Curve(label, [(s["distance_m"] / 1000, s[measure]) for s in stations], joined=False)

    errors = [dots("airgrid", "mae"), dots("inverse distance", "idw_mae")]
    yield Chart("Error at each station, left out", "MAE, µg/m³", "", errors, rows=names)
    yield Chart("Coverage of the 90 % interval", "Share held", "", [dots("airgrid", "coverage")], upright(0.9), names)
    if quality := [curve for curve in (dots("hours or days", "mqi"), dots("mean", "annual_mqi")) if curve.points]:
        yield Chart("FAIRMODE's quality indicators", "MQI (at most 1 passes)", "", quality, upright(1), names)
    if targets := [(s["station_id"], s["target_x"], s["target_y"]) for s in stations if s.get("target_x") is not None]:
        yield charts.target_plot("FAIRMODE's target plot", targets)
    spread = [by_distance("width of the 90 % interval", "interval_width"), by_distance("MAE", "mae")]
    yield Chart("Spread against distance", "Distance to the nearest other station, km", "µg/m³", spread)
