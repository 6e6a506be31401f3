"""Commands about a poem that is pasted or replied to: /check, /mend and /segment."""

from telegram import Message

from bot import texts
from bot.telegram.asking import prompt, shown_here
from bot.telegram.keyboards import Offer, mend_keyboard, offer_in, poem_shown_in
from bot.telegram.messages import argument_of, quoted_in, text_of
from bot.telegram.turn import Turn
from poetcore.prosody.books import book_named
from poetcore.reading.pasted import read_poem, read_title, read_verse
from poetcore.request import Request
from poetcore.text import Text

_NO_POEM = Text("Paste the poem after the command, or reply to one.")


async def _book_of(turn: Turn, quoted: Message) -> str | None:
    """The rhyme book of one of the bot's checks or poems."""
    if offer := offer_in(quoted):
        return offer.book
    shown = await shown_here(turn, poem_shown_in(quoted))
    return shown.request.book if shown else None


async def _text_and_book(turn: Turn, message: Message) -> tuple[str, str]:
    """The book is the one that is named first, or else that of what is replied to or the chat."""
    text = argument_of(message)
    first, *rest = text.split(maxsplit=1) or [""]
    if book := book_named(first):
        text = "".join(rest)
    if not text and not book and message.reply_to_message:
        book = await _book_of(turn, message.reply_to_message)
    return text or quoted_in(message), book or turn.settings.habits.book


async def check(turn: Turn, message: Message) -> None:
    text, book = await _text_and_book(turn, message)
    if not text:
        await turn.say(_NO_POEM)
        return
    [report] = turn.service.reader.check([read_poem(text)], book)
    button = None if report.ok else mend_keyboard(Offer(book, turn.person), turn.language)
    await turn.say(*texts.check_rows(report, read_title(text)), markup=button)


async def mend(turn: Turn, message: Message) -> None:
    text, book = await _text_and_book(turn, message)
    await (turn.submit(Request.mending(text, book=book)) if text else prompt(turn, "mend"))


async def mend_checked(turn: Turn, shown: Message, offer: Offer) -> None:
    """Mend the poem in one of the bot's checks. It is read from there, as no check is stored."""
    request = Request.mending(texts.checked_poem(text_of(shown)), book=offer.book)
    await turn.submit(request, source=offer.person)


async def segment(turn: Turn, message: Message) -> None:
    if text := argument_of(message) or quoted_in(message):
        await turn.say(*map("/".join, turn.service.reader.segment([read_verse(text)])[0]))
    else:
        await turn.say(_NO_POEM)
