"""The part of Label Studio's API that the bridge uses."""

import json
from datetime import UTC, datetime
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar

import msgspec

from streamal.errors import SettingsError, StreamalError
from streamal.service.web import UnavailableError, WebService

PAGE_SIZE = 100

T = TypeVar("T")


class RefusedError(StreamalError):
    """Label Studio turned down one call, and would again."""


class Annotation(msgspec.Struct):
    """One person's answer, or skip."""

    completed_by: int | None
    updated_at: datetime
    was_cancelled: bool = False
    result: list[dict[str, Any]] | None = None


class Task(msgspec.Struct):
    """One event, with everybody's annotations."""

    id: int
    overlap: int
    is_labeled: bool
    meta: dict[str, Any] | None = None
    annotations: list[Annotation] = []


class _Stamp(msgspec.Struct):
    updated_at: datetime


class _Project(msgspec.Struct):
    id: int
    label_config: str | None = None


class LabelStudio:
    """A client that renews its short-lived token from the personal one."""

    def __init__(self, url: str, token: str) -> None:
        self._web = WebService("Label Studio", url, timeout_seconds=15)
        self.url = self._web.url
        self._token = token
        self._access = self._renew()
        self.email = lru_cache(10_000)(self._email)

    def find_project(self, marker: str) -> int | None:
        """The oldest project whose interface holds `marker`."""
        found = []
        for page in count(1):
            query = {"page": page, "page_size": PAGE_SIZE, "include": "id,label_config"}
            body = self._call("GET", "api/projects/", params=query)
            projects = self._read(body.get("results"), list[_Project])
            found += [project.id for project in projects if marker in (project.label_config or "")]
            if not body.get("next"):
                break
        return min(found, default=None)

    def create_project(self, project: dict[str, Any]) -> int:
        """The new project's id."""
        return self._read(self._call("POST", "api/projects/", json=project), _Project).id

    def tasks_of(self, project: int, event_id: str) -> list[Task]:
        """The tasks that show this event id, oldest first."""
        return self._tasks(project, [("data.event_id", "equal", "String", event_id)])[::-1]

    def changed_tasks(self, project: int, since: datetime | None, below: int | None) -> list[Task]:
        """A page of the tasks that have changed since a time, by falling id from `below`."""
        filters: list[tuple[str, str, str, object]] = []
        if since:
            time = since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            filters.append(("updated_at", "greater", "Datetime", time))
        if below:
            filters.append(("id", "less", "Number", below))
        return self._tasks(project, filters)

    def last_change(self, project: int) -> datetime | None:
        """When a task or annotation last changed, by the server's clock."""
        found = self._query(project, [], "updated_at", page_size=1, include="updated_at")
        return next((stamp.updated_at for stamp in self._read(found, list[_Stamp])), None)

    def create_task(self, project: int, task: dict[str, Any]) -> None:
        """Not idempotent: look the event up first."""
        self._call("POST", f"api/projects/{project}/import", json=[task])

    def update_task(self, task: int, changes: dict[str, Any]) -> None:
        """Change some of a task's fields."""
        self._call("PATCH", f"api/tasks/{task}/", json=changes)

    def _tasks(self, project: int, filters: list[tuple[str, str, str, object]]) -> list[Task]:
        found = self._query(project, filters, "id", page_size=PAGE_SIZE, fields="all")
        return self._read(found, list[Task])

    def _query(
        self, project: int, filters: list[tuple[str, str, str, object]], falling: str, **more: Any
    ) -> Any:
        items = [
            {"filter": f"filter:tasks:{field}", "operator": operator, "type": kind, "value": value}
            for field, operator, kind, value in filters
        ]
        query = {
            "filters": {"conjunction": "and", "items": items},
            "ordering": [f"-tasks:{falling}"],
        }
        params = {"project": project, "resolve_uri": "false", "query": json.dumps(query), **more}
        return self._call("GET", "api/tasks/", params=params).get("tasks")

    def _email(self, user: int) -> str:
        try:
            email = self._call("GET", f"api/users/{user}/").get("email")
        except RefusedError:  # they have left the organisation
            email = None
        return str(email or f"label-studio-{user}")

    def _call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        status, body = self._send(method, path, options)
        if status == 401:
            self._access = self._renew()
            status, body = self._send(method, path, options)
        if status == 401:
            raise UnavailableError(f"{self._web.title} does not accept the token that it just gave")
        if status >= 400:
            # The body is left out, since it may quote the event.
            raise RefusedError(f"{self._web.title} refused {method} /{path} with HTTP {status}")
        return self._read(body, dict[str, Any])

    def _send(self, method: str, path: str, options: dict[str, Any]) -> tuple[int, Any]:
        headers = {"Authorization": f"Bearer {self._access}"}
        return self._web.call(method, path, headers=headers, auth=None, **options)

    def _renew(self) -> str:
        status, body = self._web.call("POST", "api/token/refresh/", json={"refresh": self._token})
        if status in (400, 401):
            raise SettingsError(
                f"{self._web.title} does not accept the token: give a Personal Access Token "
                "from Account & Settings, not a legacy one"
            )
        return self._read(body.get("access") if isinstance(body, dict) else None, str)

    def _read(self, body: Any, kind: type[T]) -> T:
        try:
            return msgspec.convert(body, kind)
        except msgspec.ValidationError:
            raise UnavailableError(
                f"{self._web.url} does not answer as Label Studio does: check the address"
            ) from None
