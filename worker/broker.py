"""The Celery app, set up to survive the death of a pool child, a worker or Redis."""

import socket

from celery import Celery

from worker.settings import WorkerSettings
from worker.store.layout import CONNECTION, TASKS

WRITE_TASK = "poetbot.write"
TIME_LIMIT_SECONDS = 60
_KEEPALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3, "TCP_USER_TIMEOUT": 25_000}


def create_app(settings: WorkerSettings, *, publishing: bool) -> Celery:
    app = Celery("poetbot", broker=settings.broker_url, set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_default_queue=TASKS,
        task_ignore_result=True,
        task_publish_retry=False,  # the front end's sweep publishes again
        task_time_limit=TIME_LIMIT_SECONDS,
        task_acks_late=True,
        task_reject_on_worker_lost=True,  # a job that kills its process is stopped by its attempts
        worker_prefetch_multiplier=1,
        worker_concurrency=settings.concurrency,
        worker_proc_alive_timeout=120,  # a replacement child loads the model before it reports
        # A busy worker reads nothing from its queue. Without the socket that this opens, it would
        # not notice Redis restarting, and would wait for ever on a task that it could not ack.
        worker_enable_remote_control=True,
        worker_redirect_stdouts=False,  # keeps the download's progress bar
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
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
