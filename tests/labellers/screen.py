"""Run `streamal label` in a pseudo-terminal, and see what a person would."""

import os
import sys
from contextlib import suppress

import pexpect
import pyte

from tests.programs import wait_for


class Terminal:
    def __init__(self, flags, labeller, rows=24, columns=80):
        self.screen = pyte.Screen(columns, rows)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self.child = pexpect.spawn(
            sys.executable,
            ["-m", "streamal", "label", "--labeller", labeller, *flags],
            env=os.environ | {"TERM": "xterm", "LC_ALL": "C.UTF-8"},
            dimensions=(rows, columns),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)

    def text(self):
        with suppress(pexpect.TIMEOUT, pexpect.EOF):
            while True:
                self.raw += (chunk := self.child.read_nonblocking(65_536, 0.02))
                self._stream.feed(chunk)
        return "\n".join(self.screen.display)

    def sees(self, *words):
        try:
            wait_for(lambda: all(word in self.text() for word in words), words, 60)
        except AssertionError as error:
            raise AssertionError(f"{error}, and saw:\n{self.text()}") from None
        return self.text()

    def press(self, keys):
        self.child.send(keys)

    def quit(self, key="q"):
        self.press(key)
        wait_for(lambda: self.text() and not self.child.isalive(), "the exit")
        return self.child.exitstatus
