"""`make bench-faults`: a seeded campaign on three brokers, with three replicas.

The last line is JSON. The status is 1 if a promise was broken, or the budget did not bind.
"""

import argparse
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.faults.campaign import BROKER_FAULTS, SERVICE_FAULTS, Campaign
from benchmarks.faults.checker import HARMS
from tests.broker import Cluster

QUICK_BROKERS = {
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "replica.lag.time.max.ms": 6000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "leader.imbalance.check.interval.seconds": 10,
}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--service-faults", type=int, default=20, help="of each of four kinds")
    parser.add_argument("--broker-faults", type=int, default=11, help="of each of two kinds")
    parser.add_argument("--answers", type=int, default=1000, help="go on until this many")
    parser.add_argument("--tamper", choices=["aimed", "unfenced", "publish-first"])
    parser.add_argument("--logs", type=Path, help="a folder for the replicas' logs")
    options = parser.parse_args(arguments)

    plan = [*SERVICE_FAULTS * options.service_faults, *BROKER_FAULTS * options.broker_faults]
    random.Random(options.seed).shuffle(plan)
    folder = options.logs or Path(tempfile.mkdtemp(prefix="streamal-faults-"))
    folder.mkdir(parents=True, exist_ok=True)
    print(f"The replicas' logs are in {folder}", flush=True)

    started = time.monotonic()
    with (
        Cluster(3, QUICK_BROKERS) as cluster,
        Campaign(
            cluster.bootstrap_servers,
            "faults",
            folder,
            nodes=cluster.nodes,
            seed=options.seed,
            tamper=options.tamper,
        ) as campaign,
    ):
        for number, kind in enumerate(plan, 1):
            print(f"{time.strftime('%X')} fault {number} of {len(plan)}: {kind}", flush=True)
            campaign.inject(kind)
        campaign.reach(options.answers)
        figures = campaign.finish()

    timing = {
        "slowest_recovery_seconds": round(campaign.slowest_recovery_seconds, 1),
        "seconds": round(time.monotonic() - started),
    }
    print(json.dumps({"faults": len(plan), **figures, "kinds": Counter(plan), **timing}))
    harmed = any(figures[harm] for harm in HARMS)
    return int(harmed or figures["requests"] < figures["allowed_requests"])


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the brokers end too
    sys.exit(main())
