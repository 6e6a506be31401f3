"""A Bot API server on loopback, which holds the bot to Telegram's types and limits."""

import asyncio
import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from tests.support.shared import SHARED

TOKEN = "123456:tok3n-that-must-stay-out-of-logs"
BOT = {"id": 123456, "is_bot": True, "first_name": "Poet", "username": "test_poet_bot"}
_SPEC_FILE = SHARED / "telegram-bot-api.json"
_SPEC = json.loads(_SPEC_FILE.read_bytes()) if _SPEC_FILE.exists() else None
_SCALARS = {
    "String": str,
    "Integer": int,
    "Boolean": bool,
    "Float": int | float,
    "InputFile": bytes,
}
_TEXT_PARAMETERS = {"text", "callback_query_id", "file_id", "action", "caption", "language_code"}
_TEXT_PARAMETERS |= {"url", "secret_token"}


def _is_a(value, kind):
    if kind in _SCALARS:
        return isinstance(value, _SCALARS[kind])
    if kind.startswith("Array of "):
        inner = kind.removeprefix("Array of ")
        return isinstance(value, list) and all(_is_a(item, inner) for item in value)
    described = _SPEC["types"][kind]
    if "subtypes" in described:
        return any(_is_a(value, subtype) for subtype in described["subtypes"])
    return isinstance(value, dict) and not _wrong_fields(value, described)


def _wrong_fields(values, described):
    fields = {entry["name"]: entry for entry in described.get("fields", [])}
    missing = [name for name, entry in fields.items() if entry["required"] and name not in values]
    return missing + [
        name
        for name, value in values.items()
        if name not in fields or not any(_is_a(value, kind) for kind in fields[name]["types"])
    ]


def violations(method, parameters):
    """What Telegram would refuse in this call."""
    found = []
    if _SPEC:
        found += _wrong_fields(parameters, _SPEC["methods"][method])
    low, high = {"sendMessage": (1, 4096), "answerCallbackQuery": (0, 200)}.get(method, (0, 0))
    if not low <= len(parameters.get("text", "").encode("utf-16-le")) // 2 <= high:
        found.append("text length")
    if len(parameters.get("caption", "").encode("utf-16-le")) // 2 > 1024:
        found.append("caption length")
    for row in parameters.get("reply_markup", {}).get("inline_keyboard", []):
        found += [
            "callback_data" for key in row if not 1 <= len(key["callback_data"].encode()) <= 64
        ]
    for command in parameters.get("commands", []):
        if not (1 <= len(command["command"]) <= 32 and 1 <= len(command["description"]) <= 256):
            found.append("command length")
    return found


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


BAD_GATEWAY = {"error_code": 502, "description": "Bad Gateway"}


class BotApi:
    def __init__(self):
        self.calls, self.refused, self.updates, self.files = [], [], [], {}
        self.failures = {}  # (method, chat id or None) → the replies to give instead, in order
        self.stalled = set()  # of files that do not download yet
        self.admins = set()  # of chat id and user id
        self.webhook = {}  # as setWebhook gave it
        self.mishap = lambda method: None  # a failure, or "hang" to take a call and not answer
        self._ids = count(1000)
        self._loop = asyncio.new_event_loop()
        self._arrived = asyncio.Event()
        app = web.Application(client_max_size=10 << 20)
        app.router.add_post("/bot{token}/{method}", self._call)
        app.router.add_get("/file/bot{token}/{path}", self._download)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _download(self, request):
        while request.match_info["path"] in self.stalled:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return web.Response(body=self.files[request.match_info["path"]])

    async def _call(self, request):
        method = request.match_info["method"]
        parameters = {name: _decoded(name, value) for name, value in (await request.post()).items()}
        if request.match_info["token"] != TOKEN:
            failure = {"error_code": 401, "description": "Unauthorized"}
        elif wrong := violations(method, parameters):
            self.refused.append((method, wrong))
            failure = {"error_code": 400, "description": f"Bad Request: {wrong}"}
        elif planned := self.failures.get((method, parameters.get("chat_id"))):
            failure = planned.pop(0)
            self.calls.append(Call(f"failed {method}", parameters, None))
        elif isinstance(failure := self.mishap(method), dict):
            self.calls.append(Call(f"failed {method}", parameters, None))
        else:
            result = await self._result(method, parameters)
            self.calls.append(call := Call(method, parameters, result))
            if failure == "hang":
                call.unanswered = True
                await asyncio.sleep(3600)
            return web.json_response({"ok": True, "result": result})
        return web.json_response({"ok": False, **failure}, status=failure["error_code"])

    async def _result(self, method, parameters):
        match method:
            case "getMe":
                return BOT
            case "setWebhook" | "deleteWebhook":
                self.webhook = parameters
            case "getWebhookInfo":
                url = self.webhook.get("url", "")
                return {"url": url, "has_custom_certificate": False, "pending_update_count": 0}
            case "getUpdates":
                while self.updates and self.updates[0]["update_id"] < parameters.get("offset", 0):
                    self.updates.pop(0)
                self._arrived.clear()
                if not self.updates:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._arrived.wait(), parameters.get("timeout", 0))
                return self.updates[:100]
            case "getFile":
                file_id = parameters["file_id"]
                names = dict.fromkeys(("file_id", "file_unique_id", "file_path"), file_id)
                return names | {"file_size": len(self.files[file_id])}
            case "getChatMember":
                chat, user = parameters["chat_id"], parameters["user_id"]
                status = "creator" if (chat, user) in self.admins else "member"
                return {"status": status, "user": person(user), "is_anonymous": False}
            case "sendMessage" | "sendPhoto":
                shown = {
                    name: parameters[name] for name in ("text", "caption") if name in parameters
                }
                if "inline_keyboard" in parameters.get("reply_markup", {}):
                    shown["reply_markup"] = parameters["reply_markup"]
                if "photo" in parameters:
                    shown["photo"] = [self.file(parameters["photo"], width=960, height=1280)]
                return self.message(parameters["chat_id"], sender=BOT, **shown)
        return True

    def new_id(self):
        return next(self._ids)

    def message(self, chat, sender=None, **content):
        """A message in a private chat if `chat` is positive, and else in a group."""
        return {
            "message_id": self.new_id(),
            "date": int(time.time()),
            "chat": {"id": chat, "type": "private" if chat > 0 else "supergroup"},
            "from": sender or person(abs(chat)),
            **content,
        }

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
        assert not _SPEC or all(_is_a(update, "Update") for update in updates)
        self.deliver(updates)

    def deliver(self, updates):
        self.updates.extend(updates)
        self._loop.call_soon_threadsafe(self._arrived.set)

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
