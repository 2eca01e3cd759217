"""HTTP clients for the services that settings name, with errors that hold no secret."""

from typing import Any

import httpx2

from streamal.errors import SettingsError, StreamalError


class UnavailableError(StreamalError):
    """Another service cannot be used just now. The same call may work later."""


class WebService:
    """A JSON API at a base URL. A user and password in the URL are sent as basic auth."""

    def __init__(self, name: str, url: str, *, timeout_seconds: float) -> None:
        try:
            parsed = httpx2.URL(url)
        except httpx2.InvalidURL:
            parsed = httpx2.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) > 65_535:
            raise SettingsError(f"the address of {name} must look like https://HOST:PORT")
        # The client logs its URLs, so they must not carry the password.
        self.url = str(parsed.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self.title = f"{name} at {self.url}"
        self._client = httpx2.Client(
            base_url=self.url,
            auth=(parsed.username, parsed.password) if parsed.userinfo else None,
            timeout=timeout_seconds,
        )

    def call(self, method: str, path: str, **options: Any) -> tuple[int, Any]:
        """The status and the JSON body, which is None if it is not JSON."""
        try:
            response = self._client.request(method, path, **options)
        except httpx2.LocalProtocolError:  # its text quotes the header
            raise SettingsError(f"the credentials for {self.title} are malformed") from None
        except (httpx2.HTTPError, UnicodeError) as error:
            reason = str(error) or type(error).__name__
            raise UnavailableError(f"cannot reach {self.title}: {reason}") from None
        if response.is_server_error or response.status_code in (408, 429):
            raise UnavailableError(f"{self.title} answered with HTTP {response.status_code}")
        try:
            return response.status_code, response.json()
        except ValueError:
            return response.status_code, None
