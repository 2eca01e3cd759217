"""Run the command line in this process, and write the files that it reads."""

import json
from typing import NamedTuple

from streamal.cli import main


class Done(NamedTuple):
    status: int
    out: str
    err: str


def run(capfd, *words):
    status = main([str(word) for word in words])
    return Done(status, *capfd.readouterr())


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
