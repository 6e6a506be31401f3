"""Checks each thing that the service needs, and says how to mend what is wrong."""

import shutil
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

from redis.exceptions import RedisError
from telegram.error import InvalidToken, TelegramError

from bot.settings import Settings
from bot.supervisor import NO_REDIS
from bot.telegram.connection import REJECTED, create_bot
from poetcore.cards.painter import Painter
from poetcore.errors import InputError, ModelUnavailableError
from poetcore.llm.server import Call, Cause, Server
from poetcore.themes import hub
from worker.store.calls import read_usage
from worker.store.folder import lack_of_room
from worker.store.queue import Load, Queue, connect
from worker.store.upkeep import risks, troubles

_LLM_REMEDIES = {
    Cause.UNREACHABLE: "Start the server, or check POETBOT_LLM_URL and the network.",
    Cause.TIMEOUT: "Raise POETBOT_LLM_TIMEOUT, or use a faster model.",
    Cause.DENIED: "Check POETBOT_LLM_KEY, POETBOT_LLM_MODEL, and that the URL ends as in /v1.",
    Cause.REJECTED: "Check POETBOT_LLM_MODEL, POETBOT_LLM_GRAMMAR and POETBOT_LLM_OPTIONS.",
    Cause.OVERLOADED: "It is busy or still loading, or the account's quota is spent.",
}


class Finding(NamedTuple):
    subject: str
    ok: bool
    text: str


def _workers(load: Load) -> Finding:
    if load.workers:
        text = f"{load.workers} at work, and {load.open_jobs} jobs waiting."
    elif load.is_starting:
        text = f"{load.loading} loading the model, and {load.open_jobs} jobs waiting for that."
    else:
        text = "None has its model. Run `poetbot worker` with the same REDIS_URL, or read its log."
    return Finding("Workers", bool(load.workers) or load.is_starting, text)


async def _store(settings: Settings) -> list[Finding]:
    try:
        async with connect(settings.store_url) as redis:
            load = await (await Queue.open(redis)).load()
            found = [*await troubles(redis), *await risks(redis)]
            if not settings.redis_url:
                used = (await redis.info("memory"))["used_memory"]
                found += filter(None, [lack_of_room(settings.data_dir, used)])
    except (RedisError, InputError) as error:
        text = str(error) if isinstance(error, InputError) else settings.redis_trouble(error)
        if not settings.redis_url and not shutil.which("redis-server"):
            text = NO_REDIS
        return [Finding("Redis", False, text), Finding("Workers", False, "Mend Redis first.")]
    if 0 < settings.web_poems <= load.web_poems:
        found.append(
            f"The web has stored {load.web_poems} poems, so its requests are refused. "
            "Raise POETBOT_WEB_POEMS, or run `poetbot delete` for some poems."
        )
    place = "REDIS_URL" if settings.redis_url else settings.private_socket
    fine = f"It answers at {place}, and keeps what it is given."
    return [Finding("Redis", not found, " ".join(found) or fine), _workers(load)]


def _model(settings: Settings) -> Finding:
    try:
        return Finding("Model", True, f"Bundle {settings.check_model().version} is whole.")
    except InputError as error:
        return Finding("Model", False, str(error))


def _vision() -> Finding:
    try:
        hub.verify()
    except ModelUnavailableError as error:
        return Finding("Vision", False, str(error))
    return Finding("Vision", True, f"{hub.MODEL} is on this machine, and whole.")


def _font(settings: Settings) -> Finding:
    try:
        if Painter(settings.font).lacks("诗詩"):
            raise InputError(f"The font {settings.font} has no Chinese characters. Name another.")
    except InputError as error:
        return Finding("Font", False, f"{error} (POETBOT_FONT)")
    return Finding("Font", True, f"Cards are set in {settings.font}.")


async def _token(settings: Settings) -> Finding:
    if not settings.bot_token:
        return Finding("Token", True, "None, so the bot is off. TELEGRAM_BOT_TOKEN turns it on.")
    try:
        async with create_bot(settings) as bot:
            hook = await bot.get_webhook_info()
    except InvalidToken:
        return Finding("Token", False, REJECTED)
    except TelegramError as error:
        text = f"Telegram does not answer ({error}). Check the network and HTTPS_PROXY."
        return Finding("Token", False, text.replace(settings.bot_token, "[secret]"))
    if hook.url != settings.webhook_address:
        found, wanted = hook.url or "none", settings.webhook_address or "none"
        text = f"Telegram's webhook is {found}, and ours {wanted}. Restart `poetbot serve`."
        return Finding("Token", False, text)
    if hook.url and hook.pending_update_count and hook.last_error_message:
        text = f"Telegram cannot post to {hook.url}: {hook.last_error_message}. Check the proxy."
        return Finding("Token", False, text)
    return Finding("Token", True, f"It is @{bot.username}'s.")


async def _llm(settings: Settings, server: Server) -> Finding:
    """Make one small call. A server can ignore a grammar and say nothing, so that is tried too."""
    from poetcore.llm.endpoint import Endpoint

    call = Call([{"role": "user", "content": "Say OK."}], server.grammar and 'root ::= "诗"')
    reply = await Endpoint(server).ask(call, server.seconds)
    if reply.failure:
        remedy = _LLM_REMEDIES.get(reply.failure, "Read the server's log.")
        return Finding("LLM", False, f"{server.url}: {reply.detail or reply.failure}. {remedy}")
    if server.grammar and reply.text.strip() != "诗":
        text = f"{server.url} ignores a grammar for {server.grammar}. Check POETBOT_LLM_GRAMMAR."
        return Finding("LLM", False, text)
    with suppress(RedisError, InputError):  # which has a finding of its own
        async with connect(settings.store_url) as redis:
            if 0 < settings.llm_daily_calls <= (await read_usage(redis)).today:
                text = "Today's calls are spent. Raise POETBOT_LLM_DAILY_CALLS, or wait."
                return Finding("LLM", False, text)
    sent = "words and photos" if server.photos else "words"
    return Finding("LLM", True, f"{server.url} answers, and people's {sent} are sent there.")


async def examine() -> AsyncIterator[Finding]:
    try:
        settings = Settings.read()
    except InputError as error:
        yield Finding("Settings", False, f"{error} Mend that in the environment or .env.")
        return
    yield Finding("Settings", True, "They are all understood.")
    for finding in [*await _store(settings), _model(settings), _vision(), _font(settings)]:
        yield finding
    if server := settings.llm_server:
        yield await _llm(settings, server)
    yield await _token(settings)
