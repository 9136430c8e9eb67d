"""The fields of one window's hours."""

from worker.field.mapper import Mapper
from worker.work import Outcome, Work


def run(work: Work) -> Outcome:
    mapper = Mapper(work)
    layers = mapper.summaries(work.hours, mapper.archive.surroundings.cells)
    parts = {str(hour): {name: values[row] for name, values in layers.items()} for row, hour in enumerate(work.hours)}
    return mapper.result(work.hours, parts, layers=list(layers))
