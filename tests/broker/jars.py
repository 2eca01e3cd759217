"""Fetch Apache Kafka's own jars through Maven, once, into a cache that git ignores."""

import hashlib
import subprocess
from pathlib import Path

from tests.programs import CACHE, debian, locked

POM = Path(__file__).with_name("pom.xml")


def class_path() -> str:
    """The broker's class path. The first call installs Java and Maven, and downloads it."""
    debian("java", "default-jre-headless")
    folder = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    with locked("kafka"):
        if not folder.exists():
            _download(folder)
    return str(folder / "*")


def _download(folder: Path) -> None:
    partial = folder.with_suffix(".partial")
    goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
    done = subprocess.run(
        [debian("mvn", "maven"), "-q", "-B", "-f", POM, *goal, f"-DoutputDirectory={partial}"],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"Maven could not fetch Apache Kafka:\n{done.stdout}{done.stderr}")
    partial.rename(folder)
