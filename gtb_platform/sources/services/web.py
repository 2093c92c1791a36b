"""One GET, done with care: time-outs, a size limit, retries with back-off, quotas, and no key in any text."""

import ipaddress
import json
import logging
import os
import re
import ssl
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from urllib.parse import quote_plus

import dateutil.parser
import httpx
import tenacity

from gtb_platform.errors import DataError
from gtb_platform.sources.services.quota import DAY, HOUR, MINUTE, Quota, QuotaError
from gtb_platform.study.feeds import FeedSettings

OFFLINE_VARIABLE = "GTB_OFFLINE"
MAX_BYTES = 300 << 20
_CONNECT_SECONDS = 5
_SPENT = {"Minutely": MINUTE, "Hourly": HOUR, "Daily": DAY}
"""Open-Meteo gives no time to wait: the first word of its reason names the quota, which resets on the UTC clock."""


class UnreachableError(DataError):
    """No answer came, so the service's other feeds need not be tried."""


class RefusedError(DataError):
    """An answer that asking again would not change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _PassingError(DataError):
    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


@dataclass(frozen=True)
class Reply:
    path: Path
    """The body, in a file that lasts while it is parsed."""
    etag: str | None


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def permit(url: httpx.URL | str) -> None:
    """With `GTB_OFFLINE` set, only this machine may be called."""
    host = httpx.URL(url).host
    if os.environ.get(OFFLINE_VARIABLE, "0") not in ("", "0") and not is_loopback(host):
        raise UnreachableError(f"{host} is not called, as {OFFLINE_VARIABLE} is set.")


def _without_keys(record: logging.LogRecord) -> bool:
    """httpx logs the address of each request."""
    record.msg, record.args = re.sub(r"apikey=[^&\s]+", "apikey=***", record.getMessage()), ()
    return True


@cache
def _trusted() -> ssl.SSLContext:
    return httpx.create_ssl_context()


@dataclass(frozen=True)
class Web:
    service: str
    settings: FeedSettings
    quota: Quota
    key_variable: str | None = None
    """The environment variable whose value, if any, is sent as `apikey`."""

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable or "", "").strip()

    def get[Parsed](
        self,
        url: str,
        query: Mapping[str, str],
        name: str,
        parse: Callable[[Reply], Parsed],
        calls: int = 1,
        etag: str | None = None,
    ) -> Parsed:
        """The reply, saved as `name` and parsed. One that does not parse broke on its way, and is asked again."""
        permit(url)
        settings = self.settings
        backoff = tenacity.wait_exponential(settings.backoff_seconds, max=settings.longest_wait_seconds)
        backoff_with_jitter = backoff + tenacity.wait_random(0, settings.backoff_seconds / 2)

        def failure(state: tenacity.RetryCallState) -> BaseException | None:
            return state.outcome.exception() if state.outcome else None

        def give_up(state: tenacity.RetryCallState) -> bool:
            silent = isinstance(failure(state), UnreachableError)
            return state.attempt_number >= (min(settings.attempts, 2) if silent else settings.attempts)

        def attempt() -> Parsed:
            with tempfile.TemporaryDirectory() as folder:
                with self.quota.turn(self.service, calls):
                    reply = self._download(url, query, Path(folder) / name, etag)
                try:
                    return parse(reply)
                except DataError as error:
                    reason = self._clean(str(error).replace(str(reply.path), name))
                    raise _PassingError(f"{self.service} sent a broken reply. {reason}") from None

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((_PassingError, UnreachableError)),
            wait=lambda state: max(backoff_with_jitter(state), getattr(failure(state), "wait", 0)),
            stop=give_up,
            reraise=True,
        )(attempt)

    def _download(self, url: str, query: Mapping[str, str], path: Path, etag: str | None) -> Reply:
        logging.getLogger("httpx").addFilter(_without_keys)
        seconds = self.settings.timeout_seconds
        deadline, host = time.monotonic() + 5 * seconds, httpx.URL(url).host
        client = httpx.Client(
            verify=_trusted(),
            timeout=httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)),
            follow_redirects=True,
            trust_env=not is_loopback(host),
            event_hooks={"request": [lambda request: permit(request.url)]},
            headers={"If-None-Match": etag} if etag else {},
        )
        params = {**query, **({"apikey": self.key} if self.key else {})}
        try:
            with client, client.stream("GET", url, params=params) as response, path.open("wb") as file:
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    if file.tell() > MAX_BYTES:
                        limit = f"{self.service}'s reply is past the limit of {MAX_BYTES:,} bytes."
                        raise RefusedError(limit, response.status_code)
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("the reply trickles")
        except (httpx.TimeoutException, httpx.ConnectError, httpx.ProxyError) as error:
            reason = self._clean(str(error) or type(error).__name__)
            raise UnreachableError(f"{self.service} does not answer at {host} ({reason}).") from None
        except httpx.HTTPError as error:
            raise _PassingError(f"{self.service} broke off its reply ({self._clean(str(error))}).") from None
        if response.status_code != httpx.codes.OK:
            raise self._failure(response, path)
        return Reply(path, response.headers.get("ETag"))

    def _failure(self, response: httpx.Response, body: Path) -> DataError:
        said = {}
        with suppress(ValueError, TypeError), body.open("rb") as file:
            said = dict(json.loads(file.read(65_536)))
        reason = said.get("message") or said.get("reason") or said.get("error") or response.reason_phrase
        status = response.status_code
        message = f"{self.service} answered {status}: {self._clean(str(reason)).rstrip('.')}."
        if status not in (408, 429) and status < 500:
            return RefusedError(message, status)
        wait = _asked_wait(response.headers.get("Retry-After") or said.get("reset_time"), response)
        if not wait and (span := _SPENT.get(str(reason).partition(" ")[0])):
            wait = max(span - time.time() % span, MINUTE)
        if wait <= self.settings.longest_wait_seconds:
            return _PassingError(message, wait)
        self.quota.close(wait)
        return QuotaError(f"{message} It asks for a wait of {wait / 60:,.0f} minutes.")

    def _clean(self, text: str) -> str:
        for secret in filter(None, (self.key, quote_plus(self.key))):
            text = text.replace(secret, "***")
        return text[:400]


def _asked_wait(asked: object, response: httpx.Response) -> float:
    """Seconds, from a number of them or from a moment on the server's own clock."""
    if str(asked).isdecimal():
        return float(str(asked))
    try:
        stamps = (
            dateutil.parser.parse(str(t)) for t in (asked, response.headers.get("Date", datetime.now(UTC)))
        )
        then, now = (stamp.replace(tzinfo=stamp.tzinfo or UTC) for stamp in stamps)
    except ValueError, OverflowError:
        return 0
    return max((then - now).total_seconds(), 0)
