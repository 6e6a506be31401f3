"""The Celery app, set up to survive the death of a pool child, a worker or Redis."""

import socket
from typing import Any

from celery import Celery
from kombu.transport import redis as kombu_redis
from redis.connection import Connection, UnixDomainSocketConnection, parse_url

from worker.settings import WorkerSettings
from worker.store.layout import CONNECTION, DAY_SECONDS, TASKS

WRITE_TASK = "poetbot.write"
TIME_LIMIT_SECONDS = 60
_KEEPALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3, "TCP_USER_TIMEOUT": 25_000}
_OURS = {"socket_timeout", "max_connections"}  # the URL's would stall a worker


class _Channel(kombu_redis.Channel):
    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        url = self.connection.client.transport_options["store_url"]
        given = parse_url(url)  # type: ignore[no-untyped-call]
        self.connection_class = given.pop("connection_class", Connection)
        params: dict[str, Any] = super()._connparams(asynchronous)  # type: ignore[no-untyped-call]
        del params["host"], params["port"]
        if self.connection_class is UnixDomainSocketConnection:
            del params["socket_keepalive"], params["socket_keepalive_options"]
        return params | {name: value for name, value in given.items() if name not in _OURS}


class Transport(kombu_redis.Transport):
    """Connects as the store does, from redis-py's reading of the URL.

    kombu's own reading checks no certificate, and fails on most of redis-py's options.
    """

    Channel = _Channel


def create_app(settings: WorkerSettings, *, publishing: bool) -> Celery:
    # That address is only the broker's name in the log.
    app = Celery("poetbot", broker="redis://store", set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_default_queue=TASKS,
        task_ignore_result=True,
        task_publish_retry=False,  # the front end's sweep publishes again
        task_time_limit=TIME_LIMIT_SECONDS,
        task_acks_late=True,
        task_reject_on_worker_lost=True,  # a job that kills its process is stopped by its attempts
        worker_consumer="worker.consumer:Consumer",
        worker_prefetch_multiplier=1,
        worker_concurrency=settings.concurrency,
        worker_proc_alive_timeout=DAY_SECONDS,  # a child loads the model before it reports
        # A busy worker reads nothing from its queue. Without the socket that this opens, it would
        # not notice Redis restarting, and would wait for ever on a task that it could not ack.
        worker_enable_remote_control=True,
        worker_redirect_stdouts=False,  # keeps the download's progress bar
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport=f"{__name__}:Transport",
        broker_transport_options={
            "store_url": settings.store_url,
            **CONNECTION,
            # An ack that times out stalls a worker in the same way, so only publishers give up.
            **({} if publishing else {"socket_timeout": None}),
            # A host that vanishes closes no socket, so the kernel must notice in its place.
            "socket_keepalive": True,
            "socket_keepalive_options": {
                getattr(socket, name): value
                for name, value in _KEEPALIVE.items()
                if hasattr(socket, name)
            },
            "visibility_timeout": TIME_LIMIT_SECONDS + 30,
            "unacked_restore_interval": 1,
            "unacked_restore_throttle": 1,
            "unacked_mutex_expire": 10,
        },
    )
    return app
