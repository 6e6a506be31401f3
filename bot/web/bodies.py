"""What the API's routes take, as JSON or as a form with a photo."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, TypeVar

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from pydantic import BaseModel, ConfigDict, Field, StrictInt, ValidationError

from bot.budget import Budget, PictureMemory
from poetcore.errors import InputError
from poetcore.prosody.books import DEFAULT_BOOK
from poetcore.request import MAX_PHOTO_BYTES
from poetcore.text import Text
from worker.jobs import Reason

_MAX_JSON_BYTES = 64 * 1024
MAX_UPLOAD_BYTES = MAX_PHOTO_BYTES + _MAX_JSON_BYTES
_UPLOAD_SECONDS, _ARRIVING_BYTES = 120, 128 << 20

Body = TypeVar("Body", bound=BaseModel)
Seed = Annotated[int, Field(lt=2**63)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt option would be dropped unseen


class PoemBody(_Body):
    """But for the first two, the fields are named as `Request.of` names them."""

    theme: str | None = None
    card: bool = False
    form: str | None = None
    seed: Seed | None = None
    acrostic: str | None = None
    first_line: str | None = None
    poem: str | None = None
    rewrite: int | None = None
    book: str | None = None
    rhyme: str | None = None
    script: str | None = None


class AgainBody(_Body):
    """But for the first, as `Request.again` names them."""

    card: bool = False
    line: int | None = None
    form: str | None = None
    theme: str | None = None
    phrase: str | None = None
    seed: Seed | None = None


class MendBody(_Body):
    """But for the first, as `Request.mending` names them."""

    card: bool = False
    text: str
    book: str | None = None
    rhyme: str | None = None
    seed: Seed | None = None


class VoteBody(_Body):
    value: Annotated[StrictInt, Field(ge=-1, le=1)]
    reason: Reason | None = None


class TextBody(_Body):
    text: str
    book: str = DEFAULT_BOOK


def _validated(model: type[Body], data: bytes | dict[str, object]) -> Body:
    try:
        if isinstance(data, bytes):
            return model.model_validate_json(data.removeprefix(b"\xef\xbb\xbf") or b"{}")
        return model.model_validate(data)
    except ValidationError as error:
        for found in error.errors():
            if found["type"] == "extra_forbidden":
                name, fields = str(found["loc"][0])[:40], ", ".join(model.model_fields)
                message = "There is no field {name}. The fields are {fields}."
                raise InputError(Text(message, name=name, fields=fields)) from error
        wrong = (": ".join([*map(str, found["loc"]), found["msg"]]) for found in error.errors())
        raise InputError("; ".join(wrong) + ".") from error


async def json_body(request: web.Request, model: type[Body]) -> Body:
    return _validated(model, await request.clone(client_max_size=_MAX_JSON_BYTES).read())


async def _form(request: web.Request) -> dict[str, object]:
    try:
        return dict(await asyncio.wait_for(request.post(), _UPLOAD_SECONDS))
    except TimeoutError:
        raise web.HTTPRequestTimeout(text=Text("The upload took too long.")) from None
    except (ValueError, LookupError, RuntimeError, HttpProcessingError) as error:
        raise InputError("The form data is malformed, or its text is not UTF-8.") from error


class Uploads:
    """A file goes to disk as it arrives, so a slow one takes none of the budget for memory."""

    def __init__(self, memory: PictureMemory) -> None:
        self._arriving, self._memory = Budget(_ARRIVING_BYTES), memory

    @asynccontextmanager
    async def read(
        self, request: web.Request, model: type[Body]
    ) -> AsyncIterator[tuple[Body, bytes | None]]:
        """The body and its photo, which counts against the budgets until the block ends."""
        if request.content_type != "multipart/form-data":
            yield await json_body(request, model), None
            return
        if (size := request.content_length or MAX_UPLOAD_BYTES) > MAX_UPLOAD_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_UPLOAD_BYTES, size)
        async with self._arriving.holding(size):
            fields = await _form(request)
            photo = fields.pop("photo", None)
            body = _validated(model, {name: value for name, value in fields.items() if value != ""})
            async with self._memory.holding(size):
                if (data := _bytes_of(photo)) and len(data) > MAX_PHOTO_BYTES:
                    raise web.HTTPRequestEntityTooLarge(MAX_PHOTO_BYTES, len(data))
                yield body, data


def _bytes_of(photo: object) -> bytes | None:
    if isinstance(photo, web.FileField):
        with photo.file:
            return photo.file.read()
    if photo and isinstance(photo, str):
        raise InputError("photo must be a file upload, not text.")
    # A form with no file chosen sends an empty part.
    return bytes(photo) if photo and isinstance(photo, bytes | bytearray) else None
