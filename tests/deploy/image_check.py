"""Build the image with buildah and run the daemon from it: `make test-image`, as root.

The base is a Debian made by debootstrap, so no container engine or registry is needed.
"""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.deploy.files import output_of
from tests.programs import CACHE, ROOT, debian, locked
from tests.service.daemon import Replica, variables
from tests.service.plain import Feeder, Labeller

pytestmark = pytest.mark.timeout(3600)


def base_root():
    root = CACHE / "debian-root"
    with locked("debian-root"):
        if not root.exists():
            shutil.rmtree(partial := root.with_suffix(".partial"), ignore_errors=True)
            packages = "--include=python3,python3-venv,ca-certificates"
            output_of(debian("debootstrap"), "--variant=minbase", packages, "bookworm", partial)
            partial.rename(root)
    return root


def mirror_secrets():
    """This machine's way to its package index, if it has a special one."""
    for secret, variable in (("ca", "PIP_CERT"), ("pip", "PIP_CONFIG_FILE")):
        if Path(os.environ.get(variable, "")).is_file():
            yield f"--secret=id={secret},src={os.environ[variable]}"


@pytest.fixture
def buildah(tmp_path, monkeypatch):
    assert os.geteuid() == 0, "debootstrap needs root. Run: sudo make test-image"
    monkeypatch.setenv("BUILDAH_ISOLATION", "chroot")
    store = tmp_path / "containers"
    yield [debian("buildah"), "--storage-driver=vfs", f"--root={store}", f"--runroot={store}/run"]
    shutil.rmtree(store, ignore_errors=True)


def files_under(root):
    paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    return {path: path.lstat().st_mtime_ns for path in paths}


def test_the_image_runs_the_daemon_and_not_as_root(buildah, broker, name, tmp_path):
    def run(*arguments):
        return output_of(*buildah, *arguments).strip()

    run("copy", scratch := run("from", "scratch"), base_root(), "/")
    run("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", scratch)
    run("commit", "--rm", scratch, "base")
    base = "--build-arg=BASE_IMAGE=localhost/base"
    run("build", "--pull-never", base, *mirror_secrets(), "--tag=streamal", ROOT)
    config = json.loads(run("inspect", "--type=image", "streamal"))["OCIv1"]["config"]
    assert "STREAMAL_METRICS_HOST=0.0.0.0" in config["Env"]
    assert (config["Entrypoint"], config["Cmd"]) == (["streamal"], ["run"])

    container = run("from", "--pull-never", "streamal")
    run("run", container, "--", "python", "-c", "import fastavro, onnxruntime, tokenizers")
    installed = run("run", container, "--", "pip", "freeze").lower().replace("_", "-").split("\n")
    pins = (ROOT / "requirements.txt").read_text().lower()
    assert [line for line in installed if "==" in line and line not in pins] == []

    root = Path(run("mount", container))
    before = files_under(root)
    env = variables(broker, name, metrics_host="127.0.0.1")
    settings = [f"--env={key}={value}" for key, value in env.items()]
    program = [*map(str, buildah), "run", *settings, container, "--", "streamal"]
    replica = Replica(tmp_path / "log", {}, program=program)
    try:
        replica.ready()
        with Feeder(broker, f"{name}.events", 40), Labeller(broker, name):
            replica.reaches("label_answers_total", 10, outcome="accepted")
            replica.reaches("model_version", 1)
        daemon = last_descendant(replica.process.pid)
        status = Path(f"/proc/{daemon}/status").read_text()
        assert "Name:\tstreamal\n" in status
        assert "Uid:\t10001\t10001\t10001\t10001\n" in status
        os.kill(daemon, signal.SIGTERM)  # buildah would pass its own on as SIGKILL
        assert replica.process.wait(120) == 0
        assert replica.lines("stopped")
    finally:
        replica.kill()
    assert files_under(root) == before  # so it works with a read-only root


def last_descendant(pid):
    command = [debian("ps", "procps"), "--ppid", str(pid), "-o", "pid="]
    children = subprocess.run(command, capture_output=True, text=True).stdout.split()
    return last_descendant(children[0]) if children else int(pid)
