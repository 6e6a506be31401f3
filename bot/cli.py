"""The `poetbot` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import json
import os
import sys
from typing import TYPE_CHECKING, TypeVar

from poetcore.console import positive, use_utf8_output
from poetcore.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable

    from redis.asyncio import Redis

    from bot.settings import Settings

T = TypeVar("T")


def _serve(settings: "Settings", options: argparse.Namespace) -> None:
    import asyncio

    from bot.serve import serve

    if not options.no_worker:
        settings.check_model()
    asyncio.run(serve(settings, with_worker=not options.no_worker))


def _worker(settings: "Settings", options: argparse.Namespace) -> None:
    from contextlib import closing
    from functools import partial

    from bot.logs import set_up_logging
    from worker.store.claims import Claims

    with closing(Claims(settings.store_url)) as claims, claims.loading():
        from worker.task import run_worker

        settings.check_model()
    run_worker(settings, partial(set_up_logging, settings.secrets, options.verbose))


def _with_store(settings: "Settings", work: "Callable[[Redis], Awaitable[T]]") -> T:
    import asyncio

    from worker.store.queue import Queue, connect

    async def run() -> T:
        async with connect(settings.store_url) as redis:
            await Queue.open(redis)
            return await work(redis)

    return asyncio.run(run())


def _stats(settings: "Settings", options: argparse.Namespace) -> None:
    from bot.report import report_text
    from worker.store.statistics import MOST_ROWS, Statistics

    report = _with_store(
        settings, lambda redis: Statistics(redis).report(min(options.rows, MOST_ROWS))
    )
    print(json.dumps(report, ensure_ascii=False) if options.json else report_text(report))


def _export(settings: "Settings", options: argparse.Namespace) -> None:
    from bot.export import export
    from worker.store.archive import Archive

    as_csv = options.format == "csv"
    _with_store(settings, lambda redis: export(Archive(redis), sys.stdout, as_csv, options.votes))
    sys.stdout.flush()


def _delete(settings: "Settings", options: argparse.Namespace) -> None:
    from worker.store.archive import Archive

    id_ = options.id.strip().removeprefix("'")  # as a CSV export may have it
    if not _with_store(settings, lambda redis: Archive(redis).erase(id_)):
        raise InputError(f"There is no poem {id_}.")
    print(f"Poem {id_} and its votes are erased.")


def _dashboard(settings: "Settings", options: argparse.Namespace) -> None:
    from urllib.parse import quote

    from worker.store.queue import Queue
    from worker.store.site import recorded_site

    async def link(redis: "Redis") -> str:
        if not (site := await recorded_site(redis)):
            raise InputError("No front end has used this Redis yet. Start `poetbot serve`.")
        if site.has_own_token != bool(given := settings.admin_token):
            raise InputError("POETBOT_ADMIN_TOKEN is not as `poetbot serve` has it. Set the same.")
        token = given.get_secret_value() if given else await (await Queue.open(redis)).admin_token()
        # After the #, a token reaches no proxy's log.
        return f"{(options.site or site.url).rstrip('/')}/dashboard#{quote(token, safe='')}"

    print(_with_store(settings, link))


def _doctor() -> None:
    import asyncio

    from bot.doctor import examine

    async def report() -> bool:
        well = True
        async for subject, ok, text in examine():
            print(f"{'ok' if ok else 'MEND':<5}{subject:<9}{text}", flush=True)
            well &= ok
        return well

    sys.exit(0 if asyncio.run(report()) else 1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="poetbot",
        description="A classical Chinese poetry bot for Telegram and the web.",
        epilog="Settings come from the environment or a .env file; see docs/service.md.",
    )
    parser.add_argument("--verbose", action="store_true", help="log everything")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    serve = commands.add_parser("serve", help="run the web page, the bot, a worker and Redis")
    serve.add_argument("--no-worker", action="store_true", help="run the front end alone")
    serve.set_defaults(run=_serve)
    commands.add_parser("worker", help="run a worker alone").set_defaults(run=_worker)
    commands.add_parser("doctor", help="check the set-up, and say what to mend").set_defaults(
        run=None
    )
    dashboard = commands.add_parser("dashboard", help="print the dashboard's link, with its token")
    dashboard.add_argument(
        "site", nargs="?", help="such as https://poems.example; default: where `serve` listens"
    )
    dashboard.set_defaults(run=_dashboard)
    stats = commands.add_parser("stats", help="print poems, votes and satisfaction")
    stats.add_argument("--json", action="store_true")
    stats.add_argument("--rows", type=positive, default=30, help="days and themes; default: 30")
    stats.set_defaults(run=_stats)
    export = commands.add_parser("export", help="write every poem and vote to standard output")
    export.add_argument("--format", choices=["jsonl", "csv"], default="jsonl")
    export.add_argument("--votes", action="store_true", help="a row for each vote, not each poem")
    export.set_defaults(run=_export)
    delete = commands.add_parser("delete", help="erase a poem and its votes")
    delete.add_argument("id", help='from "Why this?", the API or an export')
    delete.set_defaults(run=_delete)
    return parser


def main() -> None:
    use_utf8_output()
    options = _parser().parse_args()
    if sys.platform == "win32":
        sys.exit(
            "poetbot: The service does not run on Windows, as Redis and Celery do not. "
            "Run it in WSL 2 or Docker; see docs/install.md."
        )
    if not options.run:
        _doctor()  # which reports even on settings that cannot be read
    from redis.exceptions import RedisError

    from bot.logs import set_up_logging
    from bot.settings import Settings

    try:
        settings = Settings.read()
        set_up_logging(settings.secrets, options.verbose)
        options.run(settings, options)
    except InputError as error:
        sys.exit(f"poetbot: {error}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # as with `| head`
        sys.exit(141)
    except RedisError as error:
        sys.exit(f"poetbot: {settings.redis_trouble(error)}")
    except Exception:
        import logging

        # Through the log, whose formatter hides the token.
        logging.getLogger(__name__).exception("Stopped by an unexpected error")
        sys.exit(1)
