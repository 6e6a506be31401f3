"""A Bot API server on loopback, which holds the bot to Telegram's types and limits."""

import asyncio
import json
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
_SCALARS = {"String": str, "Integer": int, "Boolean": bool, "Float": int | float}
_TEXT_PARAMETERS = {"text", "callback_query_id", "file_id", "action"}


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
    for row in parameters.get("reply_markup", {}).get("inline_keyboard", []):
        found += [
            "callback_data" for key in row if not 1 <= len(key["callback_data"].encode()) <= 64
        ]
    for command in parameters.get("commands", []):
        if not (1 <= len(command["command"]) <= 32 and 1 <= len(command["description"]) <= 256):
            found.append("command length")
    return found


@dataclass
class Call:
    method: str
    parameters: dict
    result: object
    at: float = field(default_factory=time.monotonic)

    def __getitem__(self, name):
        return self.parameters[name]


def eventually(probe, seconds=60):
    """The probe's first true value."""
    end = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < end, f"nothing from {probe} within {seconds} s"
        time.sleep(0.005)
    return value


class BotApi:
    def __init__(self):
        self.calls, self.refused, self.updates, self.files = [], [], [], {}
        self.failures = {}  # (method, chat id or None) → the replies to give instead, in order
        self._ids = count(1000)
        self._loop = asyncio.new_event_loop()
        self._arrived = asyncio.Event()
        app = web.Application()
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
        return web.Response(body=self.files[request.match_info["path"]])

    async def _call(self, request):
        method = request.match_info["method"]
        parameters = {
            name: value if name in _TEXT_PARAMETERS else json.loads(value)
            for name, value in (await request.post()).items()
        }
        if request.match_info["token"] != TOKEN:
            failure = {"error_code": 401, "description": "Unauthorized"}
        elif wrong := violations(method, parameters):
            self.refused.append((method, wrong))
            failure = {"error_code": 400, "description": f"Bad Request: {wrong}"}
        elif planned := self.failures.get((method, parameters.get("chat_id"))):
            failure = planned.pop(0)
            self.calls.append(Call(f"failed {method}", parameters, None))
        else:
            result = await self._result(method, parameters)
            self.calls.append(Call(method, parameters, result))
            return web.json_response({"ok": True, "result": result})
        return web.json_response({"ok": False, **failure}, status=failure["error_code"])

    async def _result(self, method, parameters):
        match method:
            case "getMe":
                return BOT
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
                return {"file_id": file_id, "file_unique_id": file_id, "file_path": file_id}
            case "sendMessage":
                return self.message(parameters["chat_id"], text=parameters["text"], sender=BOT)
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
        """Telegram's ladder of sizes. Only the middle one holds the picture."""
        rungs = ((b"too small", 90, 67), (data, 320, 240), (b"larger than needed", 1280, 960))
        return [self.file(content, width=width, height=height) for content, width, height in rungs]

    def push(self, *contents):
        """Deliver these updates in one batch."""
        updates = [{"update_id": self.new_id(), **content} for content in contents]
        assert not _SPEC or all(_is_a(update, "Update") for update in updates)
        self.updates.extend(updates)
        self._loop.call_soon_threadsafe(self._arrived.set)

    def made(self, method, **wanted):
        return [
            call
            for call in self.calls
            if call.method == method and wanted.items() <= call.parameters.items()
        ]

    def say(self, chat, **content):
        message = self.message(chat, **content)
        self.push({"message": message})
        return message

    def reply_to(self, message):
        def reply():
            for call in self.made("sendMessage", chat_id=message["chat"]["id"]):
                if call["reply_parameters"]["message_id"] == message["message_id"]:
                    return call

        return eventually(reply)

    def ask(self, chat, **content):
        return self.reply_to(self.say(chat, **content))

    def button_press(self, poem, user, face):
        [keys] = poem["reply_markup"]["inline_keyboard"]
        [data] = [key["callback_data"] for key in keys if key["text"].startswith(face)]
        query = {"id": str(self.new_id()), "from": person(user), "chat_instance": "1"}
        return {"callback_query": query | {"message": poem.result, "data": data}}

    def answer_to(self, press):
        query = press["callback_query"]["id"]
        return eventually(lambda: self.made("answerCallbackQuery", callback_query_id=query))[0][
            "text"
        ]

    def press(self, poem, user, face):
        self.push(press := self.button_press(poem, user, face))
        return self.answer_to(press)


def person(number):
    return {"id": number, "is_bot": False, "first_name": f"Person {number}"}
