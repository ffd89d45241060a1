"""Posts JSON to a webhook, or to an OpenAI-compatible server, for which it waits while that is busy."""

import os
import re
import time
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from store.errors import StoreError, UsageError
from store.progress import Progress

_RETRIED = (None, 408, 429, 500, 502, 503, 504)  # None is no answer at all
_ATTEMPTS = 6  # some eight seconds, for a server that is restarting
_LONGEST_WAIT = 600  # seconds in all, for a rate limit; most of those reset each minute
_BACKOFF = wait_exponential(multiplier=0.25, max=30)
_TOO_LARGE = re.compile(r"too (?:large|long)|context (?:length|size)", re.I)


class RequestFailed(StoreError):
    status: int | None = None
    retry_after = 0.0
    answer = ""

    @property
    def may_be_too_large(self) -> bool:
        """Servers disagree on the status for too many or too long inputs. llama.cpp's is 500."""
        return self.status in (400, 413, 422) or (
            self.status == 500 and bool(_TOO_LARGE.search(self.answer))
        )

    @property
    def may_pass(self) -> bool:
        return (
            self.status in _RETRIED
            and not self.may_be_too_large
            and "insufficient_quota" not in self.answer
        )


@cache
def _tls_context() -> Any:
    """Made once, since it reads the system's certificates."""
    import httpx2

    return httpx2.create_ssl_context()


def post_json(url: str, body: dict[str, Any]) -> str | None:
    """Posts once. Returns what went wrong, if anything, without the address."""
    import httpx2

    try:
        response = httpx2.post(
            url, json=body, headers={"User-Agent": "store"}, timeout=10, verify=_tls_context()
        )
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        return f"cannot be reached ({type(error).__name__})"
    return None if response.is_success else f"answered {response.status_code}"


class Endpoint:
    def __init__(self, path: str, noun: str, progress: Progress) -> None:
        """`noun` names the server in messages."""
        # No default address: text must never go to a service that the user did not name.
        base = os.environ.get("OPENAI_BASE_URL", "")
        if not re.match(r"https?://[^@]+$", base):
            raise UsageError(
                "An openai: model needs OPENAI_BASE_URL set to the server, such as http://localhost:11434/v1.",
                "A key goes in OPENAI_API_KEY.",
            )
        parts = urlsplit(base)
        self._url = parts._replace(path=parts.path.rstrip("/").removesuffix(path) + path)
        self._key = "".join(os.environ.get("OPENAI_API_KEY", "").split())
        self._noun, self._progress = noun, progress

    def post(self, body: dict[str, Any]) -> bytes:
        def failure(state: RetryCallState) -> Any:
            return state.outcome and state.outcome.exception()

        def gives_up(state: RetryCallState) -> bool:
            is_limited = failure(state).status == 429
            return state.idle_for + state.upcoming_sleep > _LONGEST_WAIT or (
                not is_limited and state.attempt_number >= _ATTEMPTS
            )

        return Retrying(
            retry=retry_if_exception(
                lambda error: isinstance(error, RequestFailed) and error.may_pass
            ),
            wait=lambda state: max(_BACKOFF(state), failure(state).retry_after),
            stop=gives_up,
            sleep=self._wait,
            reraise=True,
        )(self._post_once, body)

    def _wait(self, seconds: float) -> None:
        self._progress.message(f"The {self._noun} is not ready; waiting {seconds:.1f} s.")
        time.sleep(seconds)

    def _post_once(self, body: dict[str, Any]) -> bytes:
        import httpx2  # slow to load, and most commands post nothing

        headers = {"User-Agent": "store"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
            if "api-version=" in self._url.query:  # Azure
                headers["api-key"] = self._key
        try:  # it follows no redirect, which would carry the key to another host
            response = httpx2.post(
                self._url.geturl(), json=body, headers=headers, timeout=300, verify=_tls_context()
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise self.failure(f"cannot be reached ({error})") from None
        if response.is_success:
            return response.content
        status = response.status_code
        failed = self.failure(f"answered {status}", "" if status == 401 else response.text[:2000])
        failed.status = status
        failed.retry_after = _seconds(response.headers.get("Retry-After", ""))
        raise failed

    def failure(self, problem: str, answer: str = "") -> RequestFailed:
        """`answer` is the server's own, which may repeat the documents, so it is not logged."""
        # A refusal may quote the key, or only its ends.
        ends = (self._key[:6], self._key[-4:]) if self._key else ()
        answer = " ".join(
            "***" if any(end in word for end in ends) else word for word in answer.split()
        )
        advice = "Check OPENAI_BASE_URL, OPENAI_API_KEY and the model's name."
        if "insufficient_quota" in answer:
            problem, advice = (
                f"{problem} because the account's quota is used up",
                "Raise it, and run this again.",
            )
        failed = RequestFailed(
            f"The {self._noun} at {self._url.netloc} {problem}{f': {answer[:300]}' if answer else ''}.",
            advice,
            for_log=f"The {self._noun} {problem}.",
        )
        failed.answer = answer
        return failed


def _seconds(retry_after: str) -> float:
    try:
        if retry_after[:1].isdigit():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return 0
