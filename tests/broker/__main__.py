"""`python -m tests.broker [NODES]` runs a cluster until it is stopped."""

import contextlib
import signal
import sys

from tests.broker import Cluster

signal.signal(signal.SIGTERM, signal.default_int_handler)
size = int(sys.argv[1]) if sys.argv[1:] else 1
with contextlib.suppress(KeyboardInterrupt), Cluster(size) as cluster:
    print(f"export STREAMAL_KAFKA_BOOTSTRAP_SERVERS={cluster.bootstrap_servers}", flush=True)
    signal.pause()
