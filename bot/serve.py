"""Starts the parts of the service in order, and stops them in reverse."""

import asyncio
import gc
import logging
import signal
import socket
import sys
import time
from contextlib import AsyncExitStack, suppress
from ipaddress import ip_address

from aiohttp import web
from redis.asyncio import Redis
from redis.exceptions import AuthenticationError, BusyLoadingError, RedisError

from bot.folder import make_private
from bot.logs import hide
from bot.service import Service
from bot.settings import Settings
from bot.supervisor import private_redis, supervised
from bot.web.app import create_web_app
from bot.web.visitors import Visitors
from poetcore.bundle import Bundle
from poetcore.errors import InputError
from poetcore.reading.reader import Reader
from worker.store.addresses import Addresses
from worker.store.queue import Queue, connect
from worker.store.site import Site, record_site
from worker.store.upkeep import risks, troubles

_REDIS_START_SECONDS = 10

log = logging.getLogger(__name__)


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {settings.host} port {settings.port}: {error.strerror}. "
            "Set POETBOT_PORT or POETBOT_HOST."
        ) from error


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = "localhost"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _open_queue(redis: Redis, settings: Settings) -> Queue:
    end = time.monotonic() + _REDIS_START_SECONDS
    while True:
        try:
            return await Queue.open(redis, settings.queue_limit, settings.web_poems)
        except BusyLoadingError:
            pass  # a large append-only file takes as long as it takes
        except RedisError as error:
            if time.monotonic() > end or isinstance(error, AuthenticationError):
                raise
        await asyncio.sleep(0.05)


async def _open_site(
    stack: AsyncExitStack, app: web.Application, listener: socket.socket
) -> web.SockSite:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    await (site := web.SockSite(runner, listener)).start()
    return site


async def _run(settings: Settings, with_worker: bool) -> None:
    """On the way out it stops listening, lets the worker finish, and then sends what it wrote."""
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(settings))
        reader = Reader(Bundle.open(settings.bundle))
        if not settings.redis_url:
            make_private(settings.data_dir)
            await stack.enter_async_context(private_redis(settings))
            log.info("Poems and votes are kept in %s", settings.data_dir)
        redis = await stack.enter_async_context(connect(settings.store_url))
        service = Service(redis, await _open_queue(redis, settings), reader, settings)
        for risk in [*await troubles(redis), *await risks(redis)]:
            log.warning(risk)
        given = settings.admin_token
        token = given.get_secret_value() if given else await service.queue.admin_token()
        hide(token)
        addresses = Addresses(redis, settings.address_poems, settings.address_visitors)
        app = create_web_app(service, Visitors(service.queue, addresses, settings), token, settings)

        loops, telegram = await stack.enter_async_context(asyncio.TaskGroup()), None
        loops.create_task(service.run())
        if settings.bot_token:
            from bot.telegram.run import TelegramBot

            app.add_routes((telegram := TelegramBot(service, settings)).routes())
            loops.create_task(telegram.send())
            stack.push_async_callback(telegram.flush)
        else:
            log.info("TELEGRAM_BOT_TOKEN is not set, so the Telegram bot is off.")
        site = await _open_site(stack, app, listener)
        if with_worker:
            # -P keeps a folder named `bot` in the current directory from standing in for ours.
            command = [sys.executable, "-P", "-m", "bot", "worker"]
            await stack.enter_async_context(supervised("The worker", command))
        stack.push_async_callback(site.stop)

        gc.freeze()  # so that no request waits while all that was loaded is walked
        await record_site(redis, Site(_local_url(listener), bool(given)))
        log.info("The web page is at %s", site.name)
        log.info("`poetbot dashboard` prints the link to the dashboard.")
        await (telegram.listen() if telegram else asyncio.Event().wait())


async def serve(settings: Settings, with_worker: bool) -> None:
    """Runs until SIGINT, SIGTERM or SIGHUP."""
    running = asyncio.create_task(_run(settings, with_worker))

    def stop() -> None:
        if not running.cancelling():  # a second Ctrl-C must not cut the clean-up short
            log.info("Stopping.")
            running.cancel()

    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
            asyncio.get_running_loop().add_signal_handler(number, stop)
    try:
        with suppress(asyncio.CancelledError):
            await running
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
