"""Fetch Apache Kafka's own jars through Maven, once, into a cache that git ignores."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).parents[2] / ".cache"
DEBIAN_PACKAGES = {"java": "default-jre-headless", "mvn": "maven"}


def class_path() -> str:
    """The broker's class path. The first call downloads it."""
    CACHE.mkdir(exist_ok=True)
    folder = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    with (CACHE / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel test workers all arrive here at once
        require(["java"] if folder.exists() else ["java", "mvn"])
        if not folder.exists():
            _download(folder)
    return str(folder / "*")


def require(programs: list[str]) -> None:
    """Install the programs that are missing or, without the right to, say how."""
    packages = [DEBIAN_PACKAGES[name] for name in programs if not shutil.which(name)]
    if not packages:
        return
    if not shutil.which("apt-get"):
        raise RuntimeError("the test broker needs Java 17 and Maven; run: brew install maven")
    command = f"apt-get update && apt-get install -y --no-install-recommends {' '.join(packages)}"
    as_root = [] if os.geteuid() == 0 else ["sudo", "-n"]
    try:
        subprocess.run([*as_root, "sh", "-c", command], check=True, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        raise RuntimeError(
            f"the test broker needs Java and Maven; run: sudo sh -c '{command}'"
        ) from None


def _download(folder: Path) -> None:
    partial = folder.with_suffix(".partial")
    goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
    done = subprocess.run(
        ["mvn", "-q", "-B", "-f", POM, *goal, f"-DoutputDirectory={partial}"],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"Maven could not fetch Apache Kafka:\n{done.stdout}{done.stderr}")
    partial.rename(folder)
