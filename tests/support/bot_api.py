"""A Bot API server on loopback, which holds the bot to Telegram's types, limits and rules.

The rules follow `Client.cpp` of tdlib/telegram-bot-api 10.0, and the Bot API's reference.
"""

import asyncio
import json
import re
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from tests.support.bot_types import is_update, violations

TOKEN = "123456:tok3n-that-must-stay-out-of-logs"
BOT = {"id": 123456, "is_bot": True, "first_name": "Poet", "username": "test_poet_bot"}
_TEXT_PARAMETERS = {"text", "callback_query_id", "file_id", "action", "caption", "language_code"}
_TEXT_PARAMETERS |= {"url", "secret_token"}


def _decoded(name, value):
    if isinstance(value, web.FileField):
        with value.file:
            return value.file.read()
    return value if name in _TEXT_PARAMETERS else json.loads(value)


@dataclass
class Call:
    method: str
    parameters: dict
    result: object
    at: float = field(default_factory=time.monotonic)
    unanswered: bool = False

    def __getitem__(self, name):
        return self.parameters[name]

    @property
    def text(self):
        return self.parameters.get("text") or self["caption"]

    @property
    def buttons(self):
        return [[key["text"] for key in row] for row in self["reply_markup"]["inline_keyboard"]]


def eventually(probe, seconds=60):
    """The probe's first true value."""
    end = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < end, f"nothing from {probe} within {seconds} s"
        time.sleep(0.005)
    return value


def throttled(seconds):
    return {"error_code": 429, "description": "Too Many", "parameters": {"retry_after": seconds}}


def bad_request(cause):
    return {"error_code": 400, "description": f"Bad Request: {cause}"}


BAD_GATEWAY = {"error_code": 502, "description": "Bad Gateway"}
_NOT_FOUND = {"error_code": 404, "description": "Not Found"}
_UNAUTHORIZED = {"error_code": 401, "description": "Unauthorized"}


def _conflict(cause):
    return {"error_code": 409, "description": f"Conflict: {cause}"}


def _failed(failure):
    return web.json_response({"ok": False, **failure}, status=failure["error_code"])


class _RefusalError(Exception):
    """Holds the failure to answer with."""


class BotApi:
    def __init__(self):
        self.calls, self.refused, self.updates, self.files = [], [], [], {}
        self.failures = {}  # (method, chat id or None) → the replies to give instead, in order
        self.stalled = set()  # of files that do not download yet
        self.downloads = Counter()  # how many have begun, by file id
        self.token = TOKEN  # change it to revoke the bot's
        self.self_hosted = False  # then it serves no files
        self.local_folder = None  # where a self-hosted server that runs with --local puts them
        self.deleted = set()  # of message ids
        self.admins = set()  # of chat id and user id
        self.webhook = {}  # as setWebhook gave it
        self.mishap = lambda method: None  # a failure, or "hang" to take a call and not answer
        self._ids = count(1000)
        self._loop = asyncio.new_event_loop()
        self._arrived = asyncio.Event()
        self._last_poll, self._long_poll = (None, 0.0), None  # its offset and time; who waits
        self._allowed_updates = []
        self._topics, self._direct_chats = set(), set()  # of chat id and thread id; of chat ids
        self._buttons = {}  # by message id
        app = web.Application(client_max_size=10 << 20)
        app.router.add_post("/bot{token}/{method}", self._call)
        app.router.add_get("/file/bot{token}/{path:.+}", self._download)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _download(self, request):
        if self.self_hosted:
            return _failed(_NOT_FOUND)
        self.downloads[file_id := request.match_info["path"]] += 1
        while file_id in self.stalled:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return web.Response(body=self.files[file_id])

    async def _call(self, request):
        method = request.match_info["method"]
        parameters = {name: _decoded(name, value) for name, value in (await request.post()).items()}
        if request.match_info["token"] != self.token:
            return _failed(_UNAUTHORIZED)
        if wrong := violations(method, parameters) + self._misaddressed(method, parameters):
            self.refused.append((method, wrong))
            return _failed(bad_request(wrong))
        planned = self.failures.get((method, parameters.get("chat_id")))
        failure = planned.pop(0) if planned else self.mishap(method)
        try:
            if isinstance(failure, dict):
                raise _RefusalError(failure)
            result = await self._result(method, parameters)
        except _RefusalError as refusal:
            self.calls.append(Call(f"failed {method}", parameters, None))
            return _failed(*refusal.args)
        self.calls.append(call := Call(method, parameters, result))
        if failure == "hang":
            call.unanswered = True
            await asyncio.sleep(3600)
        return web.json_response({"ok": True, "result": result})

    def _misaddressed(self, method, parameters):
        chat, thread = parameters.get("chat_id"), parameters.get("message_thread_id")
        quoted = parameters.get("reply_parameters", {})
        faults = {
            "message thread not found": thread and (chat, thread) not in self._topics,
            "direct messages topic must be specified": method.startswith("send")
            and chat in self._direct_chats
            and "direct_messages_topic_id" not in parameters,
            "message to be replied not found": quoted.get("message_id") in self.deleted
            and not quoted.get("allow_sending_without_reply"),
        }
        return [fault for fault, applies in faults.items() if applies]

    async def _result(self, method, parameters):
        self._allowed_updates = parameters.get("allowed_updates", self._allowed_updates)
        match method:
            case "getMe":
                return BOT
            case "setWebhook" | "deleteWebhook":
                self.webhook = parameters
            case "getWebhookInfo":
                url = self.webhook.get("url", "")
                return {"url": url, "has_custom_certificate": False, "pending_update_count": 0}
            case "getUpdates":
                return await self._get_updates(**parameters)
            case "getFile":
                return self._get_file(**parameters)
            case "getChatMember":
                chat, user = parameters["chat_id"], parameters["user_id"]
                status = "creator" if (chat, user) in self.admins else "member"
                return {"status": status, "user": person(user), "is_anonymous": False}
            case "editMessageReplyMarkup":
                id_, buttons = parameters["message_id"], parameters.get("reply_markup")
                if self._buttons.get(id_) == buttons:
                    raise _RefusalError(bad_request("message is not modified"))
                self._buttons[id_] = buttons
            case "sendMessage" | "sendPhoto":
                return self._send(parameters)
        return True

    async def _get_updates(self, offset=0, limit=100, timeout=0, **_):  # noqa: ASYNC109
        if self.webhook.get("url"):
            raise _RefusalError(_conflict("can't use getUpdates method while webhook is active"))
        (last_offset, last_time), now = self._last_poll, time.monotonic()
        self._last_poll = offset, now
        if offset == last_offset and now < last_time + 3:
            timeout = max(timeout, 3)
        if offset == last_offset and now < last_time + 0.5:
            limit = 1
        while self.updates and self.updates[0]["update_id"] < offset:
            self.updates.pop(0)
        if timeout and not self.updates:
            self._long_poll = this = object()
            self._arrived.set()  # wakes an earlier poll, to be refused
            self._arrived = arrived = asyncio.Event()
            with suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), timeout)
            if self._long_poll is not this:
                raise _RefusalError(_conflict("terminated by other getUpdates request"))
        return self.updates[:limit]

    def _get_file(self, file_id):
        if file_id not in self.files:
            raise _RefusalError(bad_request("invalid file_id"))
        path, data = file_id, self.files[file_id]
        if self.local_folder:
            (path := self.local_folder / file_id).write_bytes(data)
        elif len(data) > 20 << 20:
            raise _RefusalError(bad_request("file is too big"))
        names = dict.fromkeys(("file_id", "file_unique_id"), file_id)
        return names | {"file_path": str(path), "file_size": len(data)}

    def _send(self, parameters):
        shown = {name: parameters[name] for name in ("text", "caption") if name in parameters}
        if "inline_keyboard" in parameters.get("reply_markup", {}):
            shown["reply_markup"] = parameters["reply_markup"]
        if "photo" in parameters:
            shown["photo"] = [self.file(parameters["photo"], width=960, height=1280)]
        if parameters.get("has_spoiler"):
            shown["has_media_spoiler"] = True
        if thread := parameters.get("message_thread_id"):
            shown |= {"message_thread_id": thread, "is_topic_message": True}
        if topic := parameters.get("direct_messages_topic_id"):
            shown["direct_messages_topic"] = {"topic_id": topic, "user": person(topic)}
        message = self.message(parameters["chat_id"], sender=BOT, **shown)
        self._buttons[message["message_id"]] = shown.get("reply_markup")
        return message

    def new_id(self):
        return next(self._ids)

    def message(self, chat, sender=None, **content):
        """A message in a private chat if `chat` is positive, and else in a group."""
        message = {
            "message_id": self.new_id(),
            "date": int(time.time()),
            "chat": {"id": chat, "type": "private" if chat > 0 else "supergroup"},
            "from": sender or person(abs(chat)),
            **content,
        }
        if content.get("is_topic_message"):
            self._topics.add((chat, content["message_thread_id"]))
        if "direct_messages_topic" in content:
            self._direct_chats.add(chat)
            message["chat"]["is_direct_messages"] = True
        return message

    def file(self, data, **fields):
        file_id = f"file{self.new_id()}"
        self.files[file_id] = data
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data), **fields}

    def photo(self, data):
        """Telegram's ladder of sizes. Those that no request needs hold no picture."""
        rungs = (
            (b"too small", 90, 67),
            (data, 320, 240),
            (data, 800, 600),
            (b"too large", 1280, 960),
        )
        return [self.file(content, width=width, height=height) for content, width, height in rungs]

    def push(self, *contents):
        """Deliver these updates in one batch."""
        updates = [{"update_id": self.new_id(), **content} for content in contents]
        assert all(map(is_update, updates))
        allowed = self._allowed_updates
        self.deliver([u for u in updates if not allowed or u.keys() & allowed])

    def deliver(self, updates):
        self.updates.extend(updates)
        self._loop.call_soon_threadsafe(lambda: self._arrived.set())

    def post(self, server, update, secret=None):
        """Deliver an update to a front end's webhook. Returns the status."""
        secret = secret or eventually(lambda: self.webhook.get("secret_token"))
        headers = {"X-Telegram-Bot-Api-Secret-Token": secret}
        return server.http.post("/telegram", json=update, headers=headers).status_code

    def made(self, method, **wanted):
        return [
            call
            for call in self.calls
            if call.method == method and wanted.items() <= call.parameters.items()
        ]

    def say(self, chat, sender=None, **content):
        message = self.message(chat, sender, **content)
        self.push({"message": message})
        return message

    def sent(self, chat=None):
        """Messages and cards, but not notices of a place in the queue, which depend on timing."""
        return [
            call
            for call in self.calls
            if call.method in ("sendMessage", "sendPhoto")
            and chat in (call["chat_id"], None)
            and not re.search("in the queue|排在第", call.text)
        ]

    def replies_to(self, message):
        return [
            call
            for call in self.sent(message["chat"]["id"])
            if call.parameters.get("reply_parameters", {}).get("message_id")
            == message["message_id"]
        ]

    def reply_to(self, message):
        return eventually(lambda: self.replies_to(message))[0]

    def ask(self, chat, sender=None, **content):
        return self.reply_to(self.say(chat, sender, **content))

    def button_press(self, poem, user, face):
        """Also one of the buttons that an edit has added."""
        edits = self.made("editMessageReplyMarkup", message_id=poem.result["message_id"])
        rows = (
            row
            for call in (poem, *edits)
            for row in call.parameters.get("reply_markup", {}).get("inline_keyboard", [])
        )
        data = next(key["callback_data"] for row in rows for key in row if face in key["text"])
        query = {"id": str(self.new_id()), "from": person(user), "chat_instance": "1"}
        return {"callback_query": query | {"message": poem.result, "data": data}}

    def answer_to(self, press):
        query = press["callback_query"]["id"]
        [answer] = eventually(lambda: self.made("answerCallbackQuery", callback_query_id=query))
        return answer.parameters.get("text", "")

    def press(self, poem, user, face):
        self.push(press := self.button_press(poem, user, face))
        return self.answer_to(press)

    def press_for_reply(self, poem, user, face):
        before = len(self.replies_to(poem.result))
        self.press(poem, user, face)
        return eventually(lambda: self.replies_to(poem.result)[before:])[0]


def person(number, language="en"):
    return {"id": number, "is_bot": False, "first_name": "Person", "language_code": language}
