"""The bridge against a real Label Studio. Too slow for every run: `make test-label-studio`."""

import signal
import sys
import time
from contextlib import contextmanager, suppress
from threading import Event
from types import SimpleNamespace

import httpx2
import pytest

from streamal.cli import main
from streamal.labellers.desk import Desk
from streamal.labellers.label_studio import client
from streamal.labellers.label_studio.bridge import Bridge
from streamal.service.web import UnavailableError
from tests.labellers.exchange import request
from tests.labellers.label_studio_server import TOKEN_SECONDS, Person, label_studio
from tests.programs import background, wait_for

pytestmark = pytest.mark.timeout(1800)

ANN, BOB, CY = "ann@example.com", "bob@example.com", "cy@example.com"


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    with label_studio(tmp_path_factory.mktemp("label-studio")) as url:
        ann, bob, cy = (Person(url, email) for email in (ANN, BOB, CY))
        yield SimpleNamespace(url=url, ann=ann, bob=bob, cy=cy, token=ann.personal_token())


@contextmanager
def bridge_process(studio, exchange, log):
    command = [sys.executable, "-m", "streamal", "bridge", "label-studio", "--url", studio.url]
    env = {"LABEL_STUDIO_API_KEY": studio.token}
    with background([*command, "--poll-seconds=0.5", *exchange.flags], log, env) as process:
        yield process


@contextmanager
def bridge_steps(studio, exchange):
    """A function that makes one whole round of a new bridge."""
    with Desk(exchange.settings) as desk:
        api = client.LabelStudio(studio.url, studio.token)
        bridge = Bridge(desk, api, exchange.settings.name)

        def step():
            desk.lease(["read to the end"])
            bridge.step(Event())

        try:
            yield step
        finally:
            desk.release([bridge.lease])


def repeat(number, of, *exclude, **fields):
    return request(number, event_id=f"e{of}", round=2, exclude_labellers=exclude, **fields)


def test_answer_repeat_skip_and_edit_across_restarts(studio, exchange, name, tmp_path):
    ann, bob, log = studio.ann, studio.bob, tmp_path / "log"
    exchange.ask(request(1), request(1))
    with bridge_process(studio, exchange, log) as bridge:
        project = wait_for(lambda: ann.project(f"streamal {name}"), "the project")
        task = wait_for(lambda: ann.next_task(project), "the task")
        assert task["data"]["event"] == "text: review number 1."
        annotation = ann.annotate(task, 0)
        assert exchange.answers(1) == [("r1", "keep", ANN)]
        assert bob.next_task(project) is None

        token = httpx2.post(f"{studio.url}/api/token/refresh/", json={"refresh": studio.token})
        time.sleep(TOKEN_SECONDS + 1)
        header = {"Authorization": f"Bearer {token.json()['access']}"}
        assert httpx2.get(f"{studio.url}/api/projects/", headers=header).status_code == 401

        exchange.ask(repeat(2, 1, ANN))
        assert wait_for(lambda: bob.next_task(project), "the repeat")["id"] == task["id"]
        assert ann.next_task(project) is None
        bridge.kill()

    bob.annotate(task, 1)
    ann.edit(task, annotation, 1)
    ann.call("PATCH", f"/api/projects/{project}/", json={"title": "Renamed by Ann"})
    exchange.ask(request(3))
    with bridge_process(studio, exchange, log) as bridge:
        assert set(exchange.answers(3)[1:]) == {("r1", "return", ANN), ("r2", "return", BOB)}
        third = wait_for(lambda: ann.next_task(project), "the third request")
        ann.annotate(third, None)
        assert exchange.answers(4)[3] == ("r3", None, ANN)
        assert bob.next_task(project) is None  # nobody has paid for a second look
        bridge.send_signal(signal.SIGTERM)
        assert bridge.wait(60) == 0

    with bridge_steps(studio, exchange) as step:
        step()
    assert len(ann.tasks(project)) == 2
    assert len(exchange.answers()) == 4
    assert "bridge_standing_by" in log.read_text()
    assert "eyJ" not in log.read_text()  # how every token starts


@pytest.mark.parametrize("call", range(4), ids=["create", "overlap", "assign", "mark sent"])
def test_a_crash_after_any_write_doubles_nothing(studio, exchange, name, monkeypatch, call):
    writes, real = [], client.LabelStudio._call

    def dying(self, method, path, **options):
        body = real(self, method, path, **options)
        if method == "PATCH" or path.endswith("import"):
            writes.append(path)
            if len(writes) == call + 1:
                raise UnavailableError("the reply was lost")
        return body

    def run():
        for _ in range(2):
            with bridge_steps(studio, exchange) as step, suppress(UnavailableError):
                step()
                break

    monkeypatch.setattr(client.LabelStudio, "_call", dying)
    exchange.ask(repeat(1, 1, CY), repeat(2, 1, CY))
    run()
    project = studio.ann.project(f"streamal {name}")
    studio.ann.annotate(studio.ann.next_task(project), 0)
    run()
    studio.bob.annotate(studio.bob.next_task(project), 1)
    run()
    assert len(writes) > call
    assert exchange.answers() == [("r1", "keep", ANN), ("r2", "return", BOB)]
    assert len(studio.ann.tasks(project)) == 1


def test_closed_requests_are_withdrawn_and_no_work_is_lost(studio, exchange, name, monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    monkeypatch.setattr("streamal.labellers.label_studio.bridge.PAGE_SIZE", 2)
    ann = studio.ann
    with bridge_steps(studio, exchange) as step:
        step()
        exchange.ask(brief := request(1, seconds=10), request(2), request(3))
        step()
        project = ann.project(f"streamal {name}")
        tasks = {task["data"]["event_id"]: task for task in ann.tasks(project)}
        exchange.send("answers", *({"request_id": r, "label": "keep"} for r in ("r2", "r3")))
        time.sleep(max(0, brief.expires_at.timestamp() - time.time()))
        step()
        assert ann.next_task(project) is None
        ann.annotate(tasks["e1"], 1)  # she had it open all along
        free = ann.annotate(tasks["e2"], 1)
        step()
        ann.http.delete(f"/api/annotations/{free}/").raise_for_status()
        step()
        assert studio.bob.next_task(project) is None
    assert set(exchange.answers()[2:]) == {("r1", "return", ANN), ("e2", "return", ANN)}


def test_markup_stays_text(studio, exchange, name):
    classes = ('"/><HyperText name="x" value="$event"/>', "$event", "a&b")
    text = "<img src=x onerror=alert(1)> $classes \0"
    exchange.ask(request(1, event_id="e'\"%\0", classes=classes, event={"text": text}))
    with bridge_steps(studio, exchange) as step:
        step()
        project = studio.ann.project(f"streamal {name}")
        task = studio.ann.next_task(project)
        assert task["data"]["event"] == r"text: <img src=x onerror=alert(1)> $classes \x00"
        assert not any("$" in choice["value"] for choice in task["data"]["classes"])
        assert (
            "HyperText" not in studio.ann.call("GET", f"/api/projects/{project}/")["label_config"]
        )
        studio.ann.annotate(task, 1)
        step()
    assert exchange.answers() == [("r1", "$event", ANN)]


@pytest.mark.parametrize(
    ("path", "token", "words"),
    [("", "hunter2", "does not accept the token"), ("/projects/1", None, "check the address")],
)
def test_a_wrong_token_or_address_is_one_line(studio, monkeypatch, capsys, path, token, words):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token or studio.token)
    assert main(["bridge", "label-studio", "--url", studio.url + path]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert (token or studio.token) not in line
