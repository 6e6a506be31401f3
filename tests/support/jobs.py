"""A job and its result, for tests of the store that need no poet."""

from poetcore import Poem, Request
from worker.jobs import Destination, Origin, Writer
from worker.store.claims import Written

MOON = Request.of("明月")
CHAT = Origin("chat", "group", "author", reply_to=Destination(-1, 7))
WEB = Origin("web", "web", "visitor", address="address")
WRITER = Writer("bundle")
WRITTEN = Written(Poem("月", ["一", "二", "三", "四"], ["明月"], "明月", "五绝", 1), [], b"", 1)
