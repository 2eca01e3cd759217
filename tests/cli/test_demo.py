"""`demo`, as a newcomer meets it."""

import os
import re
import socket
import sys
from urllib.request import urlopen

import pexpect


def test_the_demo_shows_its_work_serves_metrics_and_ends_with_a_comparison():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        words = ["-m", "streamal", "demo", "--seconds", "2", "--port", str(port)]
        environment = os.environ | {"TERM": "xterm", "LC_ALL": "C.UTF-8"}
        with pexpect.spawn(
            sys.executable, words, env=environment, encoding="utf-8", timeout=280
        ) as child:
            child.expect(rf"Metrics: (http://127\.0\.0\.1:\d+/metrics) \(port {port} is taken\)")
            url = child.match[1]
            child.expect(r"streamal, serving model [1-9]")
            child.expect(r"sim-\w+: \w+")
            child.expect(r"True error: +([\d.]+)% on the last")
            assert float(child.match[1]) < 25
            with urlopen(url) as response:
                scrape = response.read().decode()
            child.expect(pexpect.EOF)
    assert child.exitstatus == 0
    assert "streamal_events_total 2310.0" in scrape
    assert re.search(r'streamal_label_requests_total\{reason="contention"\} [1-9]', scrape)
    assert re.search(r"random labelling( +[\d.]+%){9}", child.before)
    assert "95% interval" in " ".join(child.before.split())
