"""Stream the lines of a user's file, plain or gzipped, and decode JSON Lines."""

import gzip
import io
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import msgspec

from streamal.errors import StreamalError

MAX_LINE_CHARACTERS = 16 * 2**20

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_NOT_UTF8 = 'not UTF-8 text; save the file as "CSV UTF-8" or as JSON Lines in UTF-8'
_GZIP_MAGIC = b"\x1f\x8b"


class LineError(StreamalError):
    """Something is wrong at one line of a file."""

    def __init__(self, file: object, line: int, cause: str) -> None:
        super().__init__(f"{file}, line {line}: {cause}")


# A decoded row with its line, or the reason why there is none.
Record = tuple[int, Any] | LineError


class TextFile:
    """A file that can be read from its start many times, one pass at a time."""

    def __init__(self, path: Path) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self._path = Path("/dev/stdin") if str(path) == "-" else path
        self._copy: IO[bytes] | None = None
        self._reading: IO[bytes] | None = None
        if str(path) == "-" or not path.is_file():
            self._copy_pipe()
        self.size_bytes = self._path.stat().st_size

    @property
    def bytes_read(self) -> int:
        """How far the current pass has come."""
        raw = self._reading
        return os.lseek(raw.fileno(), 0, os.SEEK_CUR) if raw and not raw.closed else 0

    def is_json(self) -> bool:
        """Whether it holds JSON Lines, and not a table."""
        first = list(islice(filter(None, map(str.strip, self.lines())), 5))
        if not first:
            raise StreamalError(f"{self.name} is empty")
        start = first[0]
        if start == "[" or start.replace(" ", "").startswith("[{"):
            raise StreamalError(
                f"{self.name} is one JSON array; write one object a line, as `jq -c '.[]'` does"
            )
        suffixes = {suffix.lower() for suffix in self._path.suffixes[-2:]}
        # Something above the first object is then reported as bad JSON, and not as a bad table.
        telling = first if suffixes & _JSON_SUFFIXES else [start]
        return any(line.startswith("{") for line in telling)

    def lines(self) -> Iterator[str]:
        """Every line, whatever its ending, without a byte-order mark."""
        with self._path.open("rb") as raw:
            self._reading = raw
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP_MAGIC else raw
            # Escaping bad bytes, and looking for them below, lets the error name their line.
            with io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape") as text:
                read = partial(text.readline, MAX_LINE_CHARACTERS)
                number = 0
                try:
                    for number, line in enumerate(iter(read, ""), 1):
                        self._check(number, line)
                        yield line
                except (EOFError, zlib.error, gzip.BadGzipFile):
                    cause = "the gzip file is damaged or cut short"
                    raise LineError(self.name, number + 1, cause) from None

    def _check(self, number: int, line: str) -> None:
        if len(line) == MAX_LINE_CHARACTERS:
            raise LineError(self.name, number, f"longer than {MAX_LINE_CHARACTERS:,} characters")
        if number == 1 and "\0" in line:  # UTF-16 with no mark can pass for UTF-8
            raise LineError(self.name, number, _NOT_UTF8)
        if not line.isascii():
            try:
                line.encode()
            except UnicodeEncodeError:
                raise LineError(self.name, number, _NOT_UTF8) from None

    def _copy_pipe(self) -> None:
        with self._path.open("rb") as pipe:
            self._copy = tempfile.NamedTemporaryFile()  # noqa: SIM115 (it lives as long as we do)
            shutil.copyfileobj(pipe, self._copy)
        self._copy.flush()
        self._path = Path(self._copy.name)


def json_records(file: TextFile) -> Iterator[Record]:
    """The value on each line that is not blank."""
    for number, line in enumerate(file.lines(), 1):
        if line.isspace():
            continue
        try:
            yield number, _decode(line)
        except json.JSONDecodeError as error:
            cause = f"not one whole JSON object ({error.msg.lower()}, column {error.pos + 1})"
            yield LineError(file.name, number, cause)
        except (RecursionError, ValueError):
            yield LineError(file.name, number, "nested too deeply, or a number is too long")


def _decode(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:
        # Python and pandas write NaN and Infinity, which only the slower decoder takes.
        return json.loads(line)
