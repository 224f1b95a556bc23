"""A client for the chat completions of an OpenAI-compatible server."""

import asyncio
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import httpx
import pydantic
import tenacity

from rocm_graph._errors import Error
from rocm_graph.synthesize._settings import Settings

MOST_REPLY_BYTES = 1 << 22
MOST_WAIT_SECONDS = 60
QUOTED_CHARACTERS = 300
# Local servers are given keys such as "x", which code may well contain.
SHORTEST_REAL_KEY = 8


class Message(pydantic.BaseModel):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Reply:
    text: str
    is_cut_short: bool


class NoReply(Error):
    """This request got no answer, though another may."""


class Refused(NoReply):
    """No request will get an answer: the address, the key or the model's name is wrong."""


class _Transient(NoReply):
    def __init__(self, cause: str, wait_seconds: float | None = None) -> None:
        super().__init__(cause)
        self.wait_seconds = wait_seconds


class _Content(pydantic.BaseModel):
    content: str | None = None


class _Choice(pydantic.BaseModel):
    message: _Content
    finish_reason: str | None = None


class _Completion(pydantic.BaseModel):
    choices: list[_Choice] = pydantic.Field(min_length=1)


class Chat:
    def __init__(self, settings: Settings) -> None:
        """Takes the key out of the environment, so that no process that runs a proposal has it."""
        self._settings = settings
        self._key = os.environ.pop(settings.key_variable, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise Error(f"${settings.key_variable} has a character that no key has")
        base = httpx.URL(settings.endpoint)
        self._url = base.copy_with(path=base.path.rstrip("/") + "/chat/completions")

    def ask(self, messages: Sequence[Message], failures: list[str]) -> Reply:
        """Adds the cause of each attempt that fails to `failures`."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Transient),
            stop=tenacity.stop_after_attempt(self._settings.attempts),
            wait=_wait_seconds,
            after=lambda state: failures.append(str(_failure_of(state))),
            reraise=True,
        )
        return retrying(self._ask_once, messages)

    def _ask_once(self, messages: Sequence[Message]) -> Reply:
        try:
            response, body = asyncio.run(self._post(messages))
        except TimeoutError:
            raise _Transient(f"no reply within {self._settings.reply_seconds:g} s") from None
        except httpx.RequestError as error:
            raise _Transient(f"the connection failed: {self._quote(repr(error))}") from None
        if not response.is_success:
            raise self._failure(response, body)
        try:
            choice = _Completion.model_validate_json(body).choices[0]
        except pydantic.ValidationError:
            raise _Transient("the reply is not a whole chat completion") from None
        text = choice.message.content or ""
        if len(self._key) >= SHORTEST_REAL_KEY:
            text = self._hide_key(text)
        return Reply(text, choice.finish_reason == "length")

    async def _post(self, messages: Sequence[Message]) -> tuple[httpx.Response, bytes]:
        request = self._settings.request | {
            "model": self._settings.model,
            "messages": [message.model_dump() for message in messages],
            "stream": False,
        }
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        # httpx's own limit is on each read, which a server that trickles never reaches.
        async with (
            asyncio.timeout(self._settings.reply_seconds),
            httpx.AsyncClient(timeout=None, follow_redirects=False) as client,
            client.stream("POST", self._url, json=request, headers=headers) as response,
        ):
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MOST_REPLY_BYTES:
                    raise NoReply(f"the reply is longer than {MOST_REPLY_BYTES} bytes")
            return response, bytes(body)

    def _failure(self, response: httpx.Response, body: bytes) -> NoReply:
        status = response.status_code
        if 300 <= status < 400:
            return Refused(f"the server redirects ({status}), which is not followed; give that URL")
        cause = f"the server answered {status}: {self._quote(body.decode(errors='replace'))}"
        if status in (408, 409, 429) or status >= 500:
            after = response.headers.get("Retry-After", "")
            return _Transient(cause, float(after) if after.isdecimal() else None)
        if status in (401, 403):
            return Refused(f"{cause}; the key is read from ${self._settings.key_variable}")
        return Refused(cause) if status in (404, 405) else NoReply(cause)

    def _quote(self, text: str) -> str:
        printable = "".join(c if c.isprintable() else " " for c in self._hide_key(text))
        return printable.strip()[:QUOTED_CHARACTERS]

    def _hide_key(self, text: str) -> str:
        """Servers repeat a key that they refuse, some with JSON's optional escape of a slash."""
        if not self._key:
            return text
        return text.replace(self._key, "[key]").replace(self._key.replace("/", r"\/"), "[key]")


def _failure_of(state: tenacity.RetryCallState) -> _Transient:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, _Transient)
    return failure


def _wait_seconds(state: tenacity.RetryCallState) -> float:
    asked = _failure_of(state).wait_seconds
    backoff = tenacity.wait_exponential(multiplier=0.5)
    return min(backoff(state) if asked is None else asked, MOST_WAIT_SECONDS)
