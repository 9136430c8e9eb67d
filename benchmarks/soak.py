"""Kills one part after another, in random order, under a steady load of uploads and map requests.

python -m benchmarks.soak [MINUTES]
"""

import random
import sys
import time
from collections import defaultdict

from benchmarks.service import running
from tests import faults


def main(minutes: float = 60) -> None:
    recoveries = defaultdict(list)
    chance = random.Random(0)
    with running() as service:
        with faults.Load(service, "soak") as load:
            load.await_progress()
            end = time.monotonic() + 60 * minutes
            while time.monotonic() < end:
                for part in chance.sample(faults.PARTS, len(faults.PARTS)):
                    time.sleep(chance.uniform(0, 2))
                    killed = time.monotonic()
                    faults.kill(service, part)
                    load.await_progress()
                    recoveries[part].append(time.monotonic() - killed)
        faults.await_all_jobs(service)
        failed = service.sql("SELECT kind, error FROM jobs WHERE status = 'failed'")
        lost = load.lost_rows()
    for part, times in recoveries.items():
        print(f"{part:12} killed {len(times):3} times, slowest recovery {max(times):5.1f} s")
    print(f"{len(load.acknowledged)} uploads, {load.maps} fresh maps, {lost} rows lost")
    print(f"wrong answers: {load.wrong}\nfailed jobs: {failed}")
    sys.exit(bool(lost or load.wrong or failed))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
