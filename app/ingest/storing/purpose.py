"""What an upload will be used for, in words for the person who sent it."""

from app.ingest.kinds import Kind
from app.ingest.storing.target import Target
from app.store import devices

_TRAINED = "A trained field model learns from it how {} goes with the air; an untrained one does not use it."


def of(target: Target) -> str:
    report, region = target.report, target.region
    if not (report.inserted or report.updated or report.unchanged):
        return "Nothing, since no value was stored."
    sentences = []
    if Kind.STATIONS in target.intake.spools:
        sentences.append("Stations say where readings were taken, and inform the map once they have some.")
    if target.pollutants and not target.pollutants & {*region.pollutants}:
        names = " and ".join(sorted(target.pollutants))
        sentences.append(f"No map uses these values until {names} is among the region's pollutants.")
        if target.devices:
            sentences.append("Corridors use them all the same.")
    else:
        sentences += _of_measurements(target)
    if Kind.WEATHER in target.intake.spools:
        sentences.append(_TRAINED.format("weather") + " Corridors' forecasts use it too.")
    if Kind.OUTLOOK in target.intake.spools:
        sentences.append("The field's forecasts use it from its time of issue on. No map of a past hour does.")
    if Kind.TRAFFIC in target.intake.spools:
        sentences.append(_TRAINED.format("hourly traffic") + " For vehicles a day on streets, send a layer of counts.")
    return " ".join(sentences)


def _of_measurements(target: Target) -> list[str]:
    sentences = []
    if target.has_hours:
        sentences.append("Hourly readings give the map its hours and its levels, and train its model.")
    if target.with_means:
        sentences.append(
            "Means inform the levels of every map, and give maps of the periods that they cover where no hours were "
            "measured."
        )
    if target.devices:
        sentences.append("Passes inform their own hour's map and their streets' levels, and feed the corridors.")
        if private := devices.count_private(target.db, target.region.id, target.devices):
            sentences.append(
                f"Private devices ({private:,} of these {len(target.devices):,}) reach only what is asked for with "
                f"write rights, until `airgrid vehicles {target.region.name}` declares them public."
            )
    return sentences
