"""Calls an OpenAI-compatible endpoint, for a bounded time, and names the cause of any failure."""

import asyncio
from typing import Any

import openai
import openai.resources.chat  # or the first calls would all import it at once

from poetcore.llm.server import Call, Cause, Reply, Server

_MOST_TOKENS = 2000
_CONNECT_SECONDS = 5
_SHORTEST_SECRET = 8  # a shorter key is a placeholder, such as "ollama"
_BY_STATUS = {400: Cause.REJECTED, 413: Cause.REJECTED, 422: Cause.REJECTED}
_BY_STATUS |= {429: Cause.OVERLOADED, 503: Cause.OVERLOADED}


def _grammar_fields(server: str, call: Call) -> dict[str, Any]:
    """Thinking is turned off, or the grammar would be applied to the reasoning."""
    no_thinking = {"chat_template_kwargs": {"enable_thinking": False}}
    fields: dict[str, dict[str, Any]] = {
        "llama.cpp": {"grammar": call.grammar, **no_thinking},
        "vllm": {"structured_outputs": {"grammar": call.grammar}, **no_thinking},
        "sglang": {"ebnf": call.grammar, "reasoning_effort": "none"},
    }
    return fields[server] | {"seed": call.seed % 2**31}


def _count(usage: Any, name: str) -> int:
    count = usage.get(name) if isinstance(usage, dict) else 0
    return count if type(count) is int and 0 <= count < 2**31 else 0


def _read_body(body: Any) -> Reply:
    choice, usage = body["choices"][0], body.get("usage")
    content, ending = choice["message"].get("content") or "", choice.get("finish_reason")
    if not isinstance(content, str):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    is_refused = choice["message"].get("refusal") or ending == "content_filter"
    return Reply(
        text=content.encode(errors="ignore").decode(),  # half a character could not be sent back
        failure=Cause.REFUSED if is_refused else None,
        is_cut_off=ending == "length",
        prompt_tokens=_count(usage, "prompt_tokens"),
        completion_tokens=_count(usage, "completion_tokens"),
    )


def _read_status(error: openai.APIStatusError) -> Reply:
    status, wait = error.status_code, error.response.headers.get("retry-after", "")
    return Reply(
        failure=_BY_STATUS.get(status, Cause.SERVER_ERROR if status >= 500 else Cause.DENIED),
        detail=f"HTTP {status}",
        retry_after=float(wait) if wait.isdecimal() else 0,
    )


class Endpoint:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._limit_name = "max_tokens"

    async def ask(self, call: Call, seconds: float) -> Reply:
        """`seconds` bounds the whole call, which a server that sends blank lines cannot extend."""
        key = self._server.key
        try:
            async with asyncio.timeout(seconds), self._client() as client:
                reply = _read_body(await self._post(client, call))
        except TimeoutError:
            return Reply(failure=Cause.TIMEOUT, detail=f"no answer in {seconds:.0f} s")
        except openai.APIStatusError as error:
            return _read_status(error)
        except openai.APIConnectionError as error:
            return Reply(failure=Cause.UNREACHABLE, detail=type(error.__cause__ or error).__name__)
        except Exception as error:  # a body can be malformed in any way
            detail = f"no chat completion came back: {type(error).__name__}"
            return Reply(failure=Cause.SERVER_ERROR, detail=detail)
        if len(key) >= _SHORTEST_SECRET:
            reply = reply._replace(text=reply.text.replace(key, ""))
        return reply

    def _client(self) -> openai.AsyncOpenAI:
        return openai.AsyncOpenAI(
            base_url=self._server.url,
            api_key=self._server.key or "none",  # or it would send OPENAI_API_KEY there
            max_retries=0,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            # People's words go to the address that the operator named, and to no other.
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
        )

    async def _post(self, client: openai.AsyncOpenAI, call: Call) -> Any:
        server, limit_name = self._server, self._limit_name
        fields: dict[str, Any] = (
            {} if "max_completion_tokens" in server.options else {limit_name: _MOST_TOKENS}
        )
        if call.grammar:
            fields |= _grammar_fields(server.grammar, call)
        headers: dict[str, str | openai.Omit] = {
            "Authorization": f"Bearer {server.key}" if server.key else openai.omit,
            "OpenAI-Organization": openai.omit,
            "OpenAI-Project": openai.omit,
        }
        messages: Any = call.messages
        try:
            response = await client.chat.completions.with_raw_response.create(
                model=server.model or "default",
                messages=messages,
                extra_body={**fields, **server.options},
                extra_headers=headers,
            )
        except openai.BadRequestError as error:
            # Most servers know only the old name, and OpenAI's newer models only the new one.
            if limit_name != "max_tokens" or error.param != limit_name:
                raise
            self._limit_name = "max_completion_tokens"
            return await self._post(client, call)
        return response.http_response.json()
