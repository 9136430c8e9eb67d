"""The one reader: any file that we know, as tidy rows.

    bytes  -- files -->  tables  -- recognition -->  plans  -- rows -->  tidy rows, in an `Intake`

From there `upload` stores them in a region, or `export` prints them.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

from app.errors import AirgridError, BadInput
from app.ingest.files import track
from app.ingest.files.delivery import Delivery
from app.ingest.files.tables import Unpacker, Unrecognised, naming
from app.ingest.intake import Intake
from app.ingest.kinds import Kind
from app.ingest.options import Options
from app.ingest.recognition import header, planning, usage
from app.ingest.recognition.plan import Plan
from app.ingest.report import NothingUsable
from app.ingest.rows import tidy


@contextmanager
def read(
    paths: list[Path],
    options: Options,
    kind: Kind | None = None,
    minute: int = 0,
    zone: str | None = None,
    strict: bool = True,
) -> Iterator[Intake]:
    """The first path is the file; any others are its GPX tracks. Without a `kind`, each table's columns tell."""
    with TemporaryDirectory(prefix="airgrid-") as folder:
        intake = Intake(Path(folder), options, minute, zone, strict)
        delivery = _unpacked(paths, intake)
        for plan in _plans(delivery, intake, kind):
            intake.plans.append(plan)
            intake.report.tables.append(usage.understood(plan))
            with naming(plan.header.table.name):
                for found, rows in tidy.read(plan, intake.report, strict):
                    if found is Kind.TRACES and delivery.track is not None:
                        rows = track.locate(rows, delivery.track)
                    intake.add(found, rows)
        if strict:
            _refuse_if_idle(delivery, intake)
        yield intake


@dataclass
class Preview:
    plans: list[Plan] = field(default_factory=list)
    is_whole: bool = False  # it could be planned to its end


def peek(path: Path, options: Options, kind: Kind | None = None) -> Preview:
    """A file's plans, without its rows. Whatever is wrong with it, `read` will say."""
    preview = Preview()
    with TemporaryDirectory(prefix="airgrid-") as folder, suppress(AirgridError):
        intake = Intake(Path(folder), options.model_copy(update={"filename": path.name}), 0)
        for plan in _plans(_unpacked([path], intake), intake, kind):
            preview.plans.append(plan)
        preview.is_whole = True
    return preview


def _unpacked(paths: list[Path], intake: Intake) -> Delivery:
    options = intake.options
    return Delivery.of(
        paths, options.filename, Unpacker(intake.scratch, options.encoding, part=options.described.table)
    )


def _plans(delivery: Delivery, intake: Intake, kind: Kind | None) -> Iterator[Plan]:
    """What is no known table is passed over with a note, unless it seems to hold pollutants."""
    unread, first = None, None
    for table in delivery.tables():
        try:
            with naming(table.name):
                plan = planning.make(
                    table, intake.options, kind, intake.zone, delivery.track is not None, intake.report
                )
        except Unrecognised as fault:
            delivery.passed_over.append(fault)
            unread = unread or (fault if not kind and header.seems_to_hold_pollutants(table) else None)
        else:
            first = first or table
            yield plan
    if first is None:
        raise unread or next(iter(delivery.passed_over), Unrecognised("It holds no table."))
    if unread and intake.strict:
        raise BadInput(f"{unread} To read only the rest, name its tables, as in --table {quote(first.part)}.")
    for skipped in delivery.passed_over:
        intake.report.note(f"Passed over {str(skipped).split('. ')[0].rstrip('.')}.")


def _refuse_if_idle(delivery: Delivery, intake: Intake) -> None:
    """An option, a track or the whole file that came to nothing."""
    with naming(intake.options.filename):
        usage.refuse_unused(intake.options, intake.plans)
        if delivery.track is not None and all(plan.kind is not Kind.TRACES for plan in intake.plans):
            raise BadInput("Nothing in it takes a track, since it holds no traces. Leave out --track.")
    if not intake.spools and not intake.report.rejected:
        raise NothingUsable(intake.report, intake.options.filename)
