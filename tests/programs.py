"""Find, install and run the real programs that the tests need.

A missing program is installed, or the test fails with the one command that installs it.
"""

import fcntl
import os
import random
import shlex
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".cache"


class MissingProgramError(Exception):
    """A program could not be installed."""


@contextmanager
def locked(name):
    """Let one test process at a time through."""
    CACHE.mkdir(exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def debian(program, package=None):
    """The path of a program from Debian."""
    search = os.environ["PATH"] + ":/usr/sbin"
    if not shutil.which(program, path=search):
        install = ["apt-get", "install", "-y", "--no-install-recommends", package or program]
        remedy = f"sudo {shlex.join(install)}"
        sudo = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
        with locked("apt"):
            if not shutil.which(program, path=search):
                _install(program, [*sudo, "apt-get", "update"], remedy)
                _install(program, [*sudo, *install], remedy)
    return Path(shutil.which(program, path=search))


def conda(program, package=None):
    """The path of a program on PATH, or else of conda-forge's build, kept in the cache."""
    if found := shutil.which(program):
        return Path(found)
    prefix = CACHE / "conda" / (package or program)
    path = prefix / "bin" / program
    with locked("conda"):
        if not path.exists():
            create = ["create", "-y", "-p", str(prefix), "-c", "conda-forge", prefix.name]
            tool = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), "micromamba")
            _install(program, [tool, *create], shlex.join([tool, *create]))
    return path


def _install(program, command, remedy):
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    try:
        subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        reason = getattr(error, "stderr", None) or error
        raise MissingProgramError(f"{reason}\nThe tests need {program}. Run: {remedy}") from None


def free_port():
    """A free loopback port, below those of outgoing connections, so that it stays free."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", random.SystemRandom().randrange(12_000, 32_000)))
            return probe.getsockname()[1]


def wait_for(check, what, seconds=120):
    """The first true value of `check()`. The limit is generous, for loaded machines."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return value


@contextmanager
def background(command, log, env=None, cwd=None):
    """Run a program, with its output in the file `log`; end it and its children afterwards."""
    with Path(log).open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | (env or {}),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
