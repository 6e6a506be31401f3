"""Starts the parts of the service in order, and stops them in reverse."""

import asyncio
import logging
import signal
import socket
import sys
from contextlib import AsyncExitStack, suppress

from aiohttp import web
from redis.asyncio import Redis
from redis.exceptions import AuthenticationError, BusyLoadingError, RedisError

from bot.service import Service
from bot.settings import Settings
from bot.supervisor import private_redis, supervised
from bot.web.app import create_web_app
from poetcore.bundle import Bundle
from poetcore.errors import InputError
from poetcore.reading.reader import Reader
from worker.broker import create_app
from worker.store.queue import Queue, connect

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


async def _open_queue(redis: Redis) -> Queue:
    waited = 0.0
    while True:
        try:
            return await Queue.open(redis)
        except BusyLoadingError:
            pass  # a large append-only file takes as long as it takes
        except RedisError as error:
            waited += 0.05
            if waited > _REDIS_START_SECONDS or isinstance(error, AuthenticationError):
                raise
        await asyncio.sleep(0.05)


async def _run(settings: Settings, with_worker: bool) -> None:
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(settings))
        reader = Reader(Bundle.open(settings.bundle))
        if not settings.redis_url:
            await stack.enter_async_context(private_redis(settings))
            log.info("Poems and votes are kept in %s", settings.data_dir)
        redis = await stack.enter_async_context(connect(settings.store_url))
        celery = create_app(settings, publishing=True)
        service = Service(redis, await _open_queue(redis), celery, reader)
        if with_worker:
            # -P keeps a folder named `bot` in the current directory from standing in for ours.
            command = [sys.executable, "-P", "-m", "bot", "worker"]
            await stack.enter_async_context(supervised("The worker", command))

        given = settings.admin_token
        token = given.get_secret_value().strip() if given else await service.queue.admin_token()
        runner = web.AppRunner(create_web_app(service, token), access_log=None, shutdown_timeout=1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        site = web.SockSite(runner, listener)
        await site.start()
        log.info("The web page is at %s", site.name)
        # After the #, a token reaches no proxy's log. The operator's own is not shown.
        print(
            f"The dashboard is at {site.name}/dashboard{'' if given else '#' + token}", flush=True
        )

        try:
            async with asyncio.TaskGroup() as loops:
                loops.create_task(service.run())
                if settings.bot_token:
                    from bot.telegram.run import run_telegram

                    loops.create_task(run_telegram(service, settings))
                else:
                    log.info("TELEGRAM_BOT_TOKEN is not set, so the Telegram bot is off.")
        except ExceptionGroup as group:
            raise group.exceptions[0] from None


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
    with suppress(asyncio.CancelledError):
        await running
