"""The hours of a period at exact points, or at a station."""

import numpy as np

from app.errors import NotFound
from models.field.windows import some_places
from worker.field.mapper import Mapper
from worker.work import Outcome, Work


def run(work: Work) -> Outcome:
    mapper = Mapper(work)
    stations = mapper.archive.stations
    if (station := work.params.get("station")) is None:
        places = mapper.archive.surroundings.points(work.region.grid.to_metres(*np.array(work.params["points"]).T))
        layers = mapper.summaries(work.hours, places)
    elif station in stations.ids:
        index = np.array([stations.ids.index(station)])
        layers = mapper.summaries(work.hours, some_places(stations.places, index), index)
    else:
        raise NotFound(f"Station {station!r} was deleted, or is too far from the region.")
    return mapper.result(work.hours, {"series": layers}, layers=list(layers))
