"""One request's way through a large model: ask, check, ask once more, and mend."""

import time
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from poetcore.intent.occasion import Occasion
from poetcore.intent.topic import Topic
from poetcore.llm.answer import Answer, read_answer
from poetcore.llm.caller import Caller
from poetcore.llm.grammar import metre_grammar
from poetcore.llm.guards import plain_meaning, plain_title
from poetcore.llm.prompt import first_messages, retry_messages
from poetcore.llm.review import Review, Reviewer
from poetcore.llm.server import Call, Cause, Reply
from poetcore.mending.mender import kept_share
from poetcore.poem import LLM, Note, NoteKind, Poem
from poetcore.request import Request
from poetcore.script import normalise
from poetcore.writing.finalize import bare_poem, named_rule
from poetcore.writing.plan import empty_drafts
from poetcore.writing.title import choose_titles

if TYPE_CHECKING:
    from poetcore.poet import Poet

_LEAST_KEPT = 0.75  # of the model's characters, by mending
_MOST_FINDINGS = 12
# For a request of each occasion, what its poem's meaning must not read as.
_JARRING: dict[str, str] = {
    Occasion.DESPAIR: Occasion.DESPAIR,
    Occasion.MOURNING: Occasion.GREETING,
}


def _shunned_words(poet: "Poet", topic: Topic) -> list[str]:
    """Return the words that would hurt someone who is sad, and those to be left out.

    The topic's other forbidden words make up for a small network's weak grasp of a request.
    """
    intent, forbidden = topic.intent, poet.forbidden_words
    hurtful = replace(
        forbidden, sets=[own for own in forbidden.sets if own.get("always")], markers={}
    )
    left_out = (word for word in topic.forbidden if any(word in own for own in intent.leave_out))
    return list(dict.fromkeys([*hurtful.choose(intent, ""), *left_out]))


class Exchange:
    """It never waits. Its owner calls `advance` each time that `reply` is done."""

    def __init__(
        self, poet: "Poet", caller: Caller, request: Request, topic: Topic, seconds: float
    ) -> None:
        self.request, self.topic = request, topic
        self._poet, self._caller, server = poet, caller, caller.server
        self._deadline = time.monotonic() + min(seconds, server.seconds)
        brief, shunned = poet.writer.brief(request, topic), _shunned_words(poet, topic)
        self._reviewer = Reviewer(poet.writer, poet.copyist, request, brief, shunned)
        self._answers: list[tuple[Answer, Review]] = []  # the faulty ones, the latest first

        drafts = empty_drafts(brief)[: 1 if server.grammar else None]
        self._draft = drafts[0]
        self._shows_photo = server.photos and topic.intent.occasion != Occasion.DESPAIR
        messages = first_messages(
            request,
            drafts,
            shunned,
            photo=request.photo if self._shows_photo else None,
            is_rhyme_bound=bool(server.grammar or request.rhyme),
        )
        grammar = server.grammar and metre_grammar(drafts[0], poet.writer.vocabulary, shunned)
        self._call = Call(messages, grammar, request.seed or 0)
        self.reply = self._send(self._call)

    def _send(self, call: Call) -> Future[Reply]:
        return self._caller.start(call, self._deadline - time.monotonic())

    def advance(self) -> Poem | Cause | None:
        """Return the poem, or why there is none, or None while `reply` is to be waited for."""
        if not self.reply.done():
            return None
        reply = self.reply.result()
        answer = read_answer(reply.text, self._draft.brief.form.lines)
        if reply.failure or len(answer.lines) < 2:
            return self._mended() or reply.failure or Cause.NONSENSE
        if reply.is_cut_off:
            answer = answer._replace(meaning="")
        review = self._reviewer.review(answer.lines)
        if not review.findings:
            return self._poem(answer, review)
        self._answers.insert(0, (answer, review))
        if self._answers[1:]:
            return self._mended() or Cause.FAULTY
        more = retry_messages(str(answer), review.findings[:_MOST_FINDINGS])
        self.reply = self._send(self._call._replace(messages=self._call.messages + more))
        return self.advance()

    def _mended(self) -> Poem | None:
        """Mend the answer with the fewest faults, or else the other."""
        request, poet, brief = self.request, self._poet, self._draft.brief
        convert = partial(poet.copyist.converted, script=request.script)
        most_changes = (1 - _LEAST_KEPT) * sum(width for width, _ in brief.form.layout)
        for answer, review in sorted(self._answers, key=lambda own: len(own[1].faults)):
            if review.breaches or len(review.faults) > most_changes:
                continue
            if mended := poet.mender.mend(request, self.topic, review.lines, convert):
                before, after = (
                    [line for at, line in enumerate(lines) if brief.is_open(at)]
                    for lines in (review.lines, mended.lines)
                )
                again = self._reviewer.review(mended.lines)
                if not again.findings and kept_share(before, after) >= _LEAST_KEPT:
                    return self._poem(answer, again)
        return None

    def _title(self, offered: str, lines: list[str]) -> str:
        """The bundle names a poem whose own title will not do."""
        writer, title = self._poet.writer, normalise(plain_title(offered))
        is_barred = writer.blocklist.holds(title) or self._reviewer.shunned_in(title)
        if not title or is_barred or self.request.title:
            draft = replace(self._draft, lines=tuple(map(normalise, lines)))
            title = choose_titles(writer, [draft])[0].title
        return self._poet.copyist.title(self.request, self.topic, title)

    def _meaning(self, offered: str) -> str:
        meaning, jarring = plain_meaning(offered), _JARRING.get(self.topic.intent.occasion)
        if meaning and jarring and self._poet.interpreter.reader.read(meaning).occasion == jarring:
            return ""
        return "" if self._poet.writer.blocklist.holds(meaning) else meaning

    def _poem(self, answer: Answer, review: Review) -> Poem:
        request, lines = self.request, review.lines
        # The model read the words themselves, and perhaps the photo, and not a theme near them.
        moot = {NoteKind.INSTEAD, *[NoteKind.UNSURE] * self._shows_photo}
        notes = [note for note in self.topic.notes if note.kind not in moot]
        if review.excused:
            notes.append(Note(NoteKind.RULE, "、".join(map(named_rule, review.excused))))
        return replace(
            bare_poem(request, self.topic, self._title(answer.title, lines), lines),
            phrase=request.phrase,
            notes=notes,
            writer=LLM,
            meaning=self._meaning(answer.meaning),
        )
