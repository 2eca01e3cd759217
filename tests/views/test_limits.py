"""Records past each limit are refused in a process that is short of memory and CPU time."""

import subprocess
import sys

from tests.programs import ROOT

SCRIPT = """
import resource

from streamal.engine.answers import read_answer
from streamal.errors import RecordError
from streamal.settings.loading import make_settings
from streamal.views.events import EventReader

reader = EventReader(make_settings({"classes": "a,b", "budget": 1}))
views = [
    b'"' + b"x" * 50_000_000 + b'"',
    b"[" * 500_000 + b"]" * 500_000,
    b'{"k":' * 170_000 + b"NaN" + b"}" * 170_000,
    b"[" + b"[]," * 340_000 + b"NaN]",
    b"9" * 1_000_000,
]
events = [b'{"views":{"a":%b}}' % view for view in views]
answers = [b'{"label":"a","event":%b}' % event for event in events]

with open("/proc/self/statm") as statm:
    size = int(statm.read().split()[0]) * resource.getpagesize()
seconds = int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2]))
resource.setrlimit(resource.RLIMIT_AS, (size + 150_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (seconds + 10,) * 2)

for event, answer in zip(events, answers):
    for read in (
        lambda: reader.read(event, "id"),
        lambda: reader.from_object(read_answer(answer).event, "id"),
    ):
        try:
            read()
        except RecordError as error:
            print(error.cause)
"""


def test_each_is_refused_with_its_cause():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    causes = ["too_large", "too_deep", "too_deep", "too_many_features", "not_json"]
    assert done.stdout.split() == [cause for cause in causes for _ in ("event", "answer")]
