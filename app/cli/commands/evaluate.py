"""`airgrid evaluate`"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.commands.train import Corridor, subject_path
from app.cli.tables import print_table
from app.errors import BadInput

cli = typer.Typer()


@cli.command()
def evaluate(
    region: str,
    corridor: Corridor = None,
    start: Annotated[str | None, typer.Option(help="A date or RFC 3339 time: where the test period starts.")] = None,
    effort: Annotated[float | None, typer.Option(help="For a field: scales the work, from 0.1 to 10.")] = None,
    folds: Annotated[int | None, typer.Option(help="For a corridor: the number of rolling-origin folds.")] = None,
    threshold: Annotated[float | None, typer.Option(help="For a corridor: what counts as an event, in µg/m³.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Where to write; .json and .html are the files' endings.")
    ] = None,
) -> None:
    """Can I trust this map? Score the model on the region's own data, beside simpler methods."""
    from airgrid import Client
    from airgrid.connection import region_path

    stem = output or Path("-".join(filter(None, (region, corridor, "evaluation.json"))))
    if not stem.parent.is_dir():
        raise BadInput(f"--output: there is no folder {stem.parent}.")
    client, path = Client(), subject_path(region, corridor, "evaluations")
    given = {"start": start, "effort": effort, "folds": folds, "threshold": threshold}
    job = client.request("POST", path, json={name: value for name, value in given.items() if value is not None})
    run = region_path(region, "evaluations", client.follow(job.json(), "Evaluating")["run"])
    evaluation = client.request("GET", f"{run}.json").json()
    written = [stem.with_suffix(".json")]
    if corridor:
        print_table(evaluation["summary"], list(evaluation["summary"][0]))
    else:
        written.append(stem.with_suffix(".html"))
        written[-1].write_bytes(client.request("GET", f"{run}.html").content)
        rows = [result | result["score"] for result in evaluation["results"] if result["setting"] is None]
        print_table(rows, ["protocol", "pollutant", "method", "mae", "rmse", "r2", "crps", "coverage"])
        _print_forecasts(evaluation.get("forecasts", {}))
        for pollutant, verdict in evaluation["verdicts"].items():
            print(f"\n{verdict}", evaluation["objective_verdicts"].get(pollutant, ""))
    written[0].write_text(json.dumps(evaluation, indent=1))
    print(f"\nWrote {' and '.join(map(str, written))}.")


def _print_forecasts(scores: dict[str, Any]) -> None:
    both = ["mae", "persistence_mae", "coverage"]
    if scores.get("hours"):
        print(f"\n{scores['issues']} forecasts, of which {scores['with_weather']} had a weather forecast:")
        print_table(scores["hours"], ["weather", "pollutant", "leads", *both])
    if scores.get("days"):
        events = ["threshold", "hits", "misses", "false_alarms"]
        print()
        print_table(scores["days"], ["weather", "pollutant", "days_ahead", *both, "mqi_f_90", *events])
