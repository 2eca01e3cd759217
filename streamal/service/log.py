"""One line of JSON on standard error for each thing that an operator would care about."""

import json
import logging
import time
from datetime import UTC, datetime
from typing import Any

BURST_LINES, BURST_SECONDS = 20, 10.0  # for each kind of line; the metrics count them all

_logger = logging.getLogger("streamal")
_logger.addHandler(logging.NullHandler())


def info(event: str, /, **fields: Any) -> None:
    """Log something normal."""
    _logger.info(event, extra={"fields": fields})


def warning(event: str, /, **fields: Any) -> None:
    """Log something that the service gets over by itself."""
    _logger.warning(event, extra={"fields": fields})


def error(event: str, cause: BaseException | None = None, /, **fields: Any) -> None:
    """Log something that stops the service, with the traceback of `cause`."""
    _logger.error(event, extra={"fields": fields}, exc_info=cause)


def start_logging(level: str = "info") -> None:
    """Send our lines to standard error. Libraries' lines join them only at the level `debug`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    handler.addFilter(_Throttle())
    # Never lower than INFO: kafka-python's debug lines hold passwords and whole records.
    libraries = logging.INFO if level == "debug" else logging.CRITICAL
    logging.basicConfig(handlers=[handler], level=libraries, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head: dict[str, object] = {"time": at, "level": record.levelname.lower()}
        if (fields := getattr(record, "fields", None)) is None:
            line = head | {"event": record.name, "message": record.getMessage()}
        else:
            head["event"] = record.msg
            line = head | fields | head
        if suppressed := getattr(record, "suppressed", 0):
            line["suppressed"] = suppressed
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class _Throttle(logging.Filter):
    """Keeps a flood of bad records from flooding the log. The next line says how many it hid."""

    def __init__(self) -> None:
        super().__init__()
        self._kinds: dict[tuple[object, ...], tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        fields = getattr(record, "fields", None)
        kind = (record.name, record.lineno) if fields is None else (record.msg, fields.get("cause"))
        now = time.monotonic()
        since, count = self._kinds.get(kind, (now, 0))
        if now - since > BURST_SECONDS:
            record.suppressed = max(0, count - BURST_LINES)
            since, count = now, 0
        self._kinds[kind] = (since, count + 1)
        return count < BURST_LINES
