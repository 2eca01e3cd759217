"""A real Label Studio on loopback, in an environment of its own, and people who use it."""

import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx2

from tests.programs import CACHE, background, free_port, locked, wait_for

VERSION = "1.23.2"
HOME = CACHE / f"label-studio-{VERSION}"
TOKEN_SECONDS = 4

_SETTINGS = f"""
from datetime import timedelta
from core.settings.base import *
SENTRY_DSN = ""  # read back from this module while the next line runs
from label_studio.core.settings.label_studio import *
SIMPLE_JWT = {{"ACCESS_TOKEN_LIFETIME": timedelta(seconds={TOKEN_SECONDS})}}
"""
_NO_CALLS_HOME = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
}


def install():
    program = HOME / "bin" / "label-studio"
    with locked("label-studio"):
        if not program.exists():
            subprocess.run([sys.executable, "-m", "venv", HOME], check=True)
            pip = [HOME / "bin" / "pip", "install", "--quiet", f"label-studio=={VERSION}"]
            subprocess.run(pip, check=True)
    return program


@contextmanager
def label_studio(folder, port=None):
    """The URL of a server that keeps its data in `folder`, and whose tokens expire quickly."""
    program, port = install(), port or free_port()
    database, empty = folder / "label_studio.sqlite3", HOME / "empty.sqlite3"
    fresh = not database.exists()
    if fresh and empty.exists():
        shutil.copy(empty, database)  # the migrations take most of a first start
    (folder / "short_tokens.py").write_text(_SETTINGS)
    env = _NO_CALLS_HOME | {
        "DJANGO_SETTINGS_MODULE": "short_tokens",
        "PYTHONPATH": str(folder),
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
        "XDG_CONFIG_HOME": str(folder),
        "XDG_DATA_HOME": str(folder),
    }
    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", port]
    url, log = f"http://127.0.0.1:{port}", folder / "label-studio.log"

    def is_up():
        assert server.poll() is None, log.read_text()
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/health").is_success

    with background(command, log, env, cwd=folder) as server:
        wait_for(is_up, "Label Studio", 900)
        if fresh and not empty.exists():
            shutil.copy(database, empty)
        yield url


class Person:
    """Somebody who has signed up, making the calls that the labelling page makes."""

    def __init__(self, url, email):
        self.email = email
        self.http = httpx2.Client(base_url=url, timeout=120)
        self.http.get("/user/signup/")
        form = {
            "email": email,
            "password": "a long test password",
            "how_find_us": "Other",
            "csrfmiddlewaretoken": self.http.cookies["csrftoken"],
        }
        assert self.http.post("/user/signup/", data=form).is_redirect

    def call(self, method, path, **options):
        return self.http.request(method, path, **options).raise_for_status().json()

    def personal_token(self):
        return self.call("POST", "/api/token/")["token"]

    def project(self, title):
        found = self.call("GET", "/api/projects/")["results"]
        return next((project["id"] for project in found if project["title"] == title), None)

    def tasks(self, project):
        return self.call("GET", "/api/tasks/", params={"project": project})["tasks"]

    def next_task(self, project):
        response = self.http.get(f"/api/projects/{project}/next/")
        return None if response.status_code == 404 else response.raise_for_status().json()

    def annotate(self, task, choice):
        """Submit the choice with this index, or skip if it is None."""
        path = f"/api/tasks/{task['id']}/annotations/"
        return self.call("POST", path, json=_annotation(task, choice))["id"]

    def edit(self, task, annotation, choice):
        self.call("PATCH", f"/api/annotations/{annotation}/", json=_annotation(task, choice))


def _annotation(task, choice):
    if choice is None:
        return {"result": [], "was_cancelled": True}
    value = {"choices": [task["data"]["classes"][choice]["value"]]}
    result = {"from_name": "label", "to_name": "event", "type": "choices", "value": value}
    return {"result": [result], "was_cancelled": False}
