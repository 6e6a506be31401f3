"""The `poetbot` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import json
import sys
from typing import TYPE_CHECKING

from poetcore.console import use_utf8_output
from poetcore.errors import InputError

if TYPE_CHECKING:
    from bot.settings import Settings


def _check_model(settings: "Settings") -> None:
    """A pool child that cannot load its model could only say so in the log, again and again."""
    from poetcore.blocklist import Blocklist
    from poetcore.bundle import FILES, Bundle
    from poetcore.themes.lexicon import Lexicon

    bundle = Bundle.open(settings.bundle)
    for name in FILES:
        bundle.file(name)
    if settings.lexicon:
        Lexicon.read_shixuehanying(settings.lexicon)
    if settings.blocklist:
        Blocklist.read(settings.blocklist)


def _serve(settings: "Settings", options: argparse.Namespace) -> None:
    import asyncio

    from bot.serve import serve

    if not options.no_worker:
        _check_model(settings)
    asyncio.run(serve(settings, with_worker=not options.no_worker))


def _worker(settings: "Settings", _: argparse.Namespace) -> None:
    from worker.task import run_worker

    _check_model(settings)
    run_worker(settings)


def _stats(settings: "Settings", options: argparse.Namespace) -> None:
    import asyncio

    from bot.texts import statistics_text
    from worker.store.queue import Queue, connect
    from worker.store.votes import Votes

    async def show() -> None:
        async with connect(settings.store_url) as redis:
            await Queue.open(redis)
            figures = await Votes(redis).statistics()
        print(json.dumps(figures.as_dict()) if options.json else statistics_text(figures))

    asyncio.run(show())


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
    stats = commands.add_parser("stats", help="print poems, votes and satisfaction")
    stats.add_argument("--json", action="store_true")
    stats.set_defaults(run=_stats)
    return parser


def main() -> None:
    use_utf8_output()
    options = _parser().parse_args()
    from redis.exceptions import RedisError

    from bot.logs import set_up_logging
    from bot.settings import Settings

    try:
        settings = Settings.read()
        set_up_logging(settings.bot_token, options.verbose)
        options.run(settings, options)
    except InputError as error:
        sys.exit(f"poetbot: {error}")
    except RedisError as error:
        hint = "Check REDIS_URL." if settings.redis_url else "Is `poetbot serve` running?"
        sys.exit(f"poetbot: Redis does not answer ({error}) {hint}")
    except Exception:
        import logging

        # Through the log, whose formatter hides the token.
        logging.getLogger(__name__).exception("Stopped by an unexpected error")
        sys.exit(1)
