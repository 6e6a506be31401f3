"""Routes messages. Every reply goes through the outbox, so none is lost or sent twice."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from telegram import (
    Bot,
    BotCommandScopeAllChatAdministrators,
    BotCommandScopeAllGroupChats,
    BotCommandScopeAllPrivateChats,
    Message,
    Update,
)
from telegram.ext import ContextTypes, MessageHandler, filters

from bot.language import CHINESE, ENGLISH, translate
from bot.telegram import asking, checking, commands
from bot.telegram.messages import Commands, Mentions, RepliesTo, destination_of
from bot.telegram.turn import Front, Turn
from poetcore.errors import InputError
from poetcore.text import Text
from worker.jobs import BusyError

Answer = Callable[[Turn, Message], Awaitable[None]]

_COMMANDS: dict[str, tuple[Answer, Text]] = {
    "poem": (asking.poem, Text("Write a poem on some words or a photo")),
    "acrostic": (asking.acrostic, Text("Write an acrostic")),
    "continue": (asking.continuation, Text("Go on from your first line")),
    "rewrite": (asking.rewrite, Text("Rewrite one line of a poem")),
    "check": (checking.check, Text("Check a poem's metre")),
    "mend": (checking.mend, Text("Mend a poem's metre")),
    "segment": (checking.segment, Text("Cut verse into words")),
    "history": (commands.history, Text("Your latest poems here")),
    "top": (commands.top, Text("The best-liked poems here")),
    "stats": (commands.stats, Text("Poems and votes in this chat")),
    "settings": (commands.settings, Text("Form, script, rhyme book, card or text")),
    "forget": (commands.forget, Text("Erase your poems and votes")),
    "help": (commands.show_help, Text("How to use the bot")),
}


async def turn_of(front: Front, message: Message) -> Turn:
    """Every part of an album is one turn."""
    part = message.media_group_id or message.message_id
    key = front.service.queue.keyed_hash("message", front.bot.id, message.chat_id, part)
    to = destination_of(message, message.from_user)
    return await front.turn(key, message.chat, to, message.from_user, message.sender_chat)


def _answering(front: Front, answer: Answer) -> Callable[[Update, Any], Coroutine[Any, Any, None]]:
    async def handle(update: Update, _: object) -> None:
        if message := update.message:
            turn = await turn_of(front, message)
            try:
                if answer is not commands.forget:  # which is anyone's right, in any chat
                    turn.require_allowed()
                await answer(turn, message)
            except (InputError, BusyError) as error:
                await turn.say(Text.of(error))

    return handle


def message_handlers(front: Front) -> list[MessageHandler[ContextTypes.DEFAULT_TYPE, None]]:
    """The first that matches answers. In a group, only what is meant for this bot matches."""

    async def migrated(update: Update, _: object) -> None:
        if message := update.message:
            old, new = message.migrate_from_chat_id, message.migrate_to_chat_id
            await front.service.move_chat(old or message.chat_id, new or message.chat_id)

    private = filters.ChatType.PRIVATE & ~filters.StatusUpdate.ALL
    routes: list[tuple[filters.BaseFilter, Answer]] = [
        *((Commands(name), answer) for name, (answer, _) in _COMMANDS.items()),
        (Commands("start") | (private & Commands()), commands.show_help),
        *((RepliesTo(prompt), _COMMANDS[name][0]) for name, prompt in asking.PROMPTS.items()),
        (private | Mentions(), asking.poem),
    ]
    # An edit is not a new request, and a channel's post reaches its group as a forward.
    fresh = filters.UpdateType.MESSAGE & ~filters.IS_AUTOMATIC_FORWARD
    return [
        MessageHandler(filters.StatusUpdate.MIGRATE, migrated),
        *(MessageHandler(fresh & wanted, _answering(front, answer)) for wanted, answer in routes),
    ]


async def publish_menus(bot: Bot) -> None:
    left_out = [
        (BotCommandScopeAllPrivateChats(), ()),
        (BotCommandScopeAllGroupChats(), ("settings", "segment")),
        (BotCommandScopeAllChatAdministrators(), ("segment",)),
    ]
    for scope, hidden in left_out:
        for language, code in ((ENGLISH, None), (CHINESE, CHINESE)):
            menu = [
                (name, translate(about, language))
                for name, (_, about) in _COMMANDS.items()
                if name not in hidden
            ]
            await bot.set_my_commands(menu, scope, code)
