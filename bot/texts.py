"""What the bot says. It is all plain text, so nothing that a user wrote can become markup."""

from worker.jobs import Outcome, Statistics

COMMANDS = {
    "poem": "作诗 Write a poem: /poem 明月",
    "acrostic": "藏头诗 An acrostic: /acrostic 春夏秋冬",
    "continue": "续写 Continue your first line",
    "rewrite": "改一句 Reply to a poem: /rewrite 3",
    "check": "检查格律 Check a poem's metre",
    "segment": "分词 Cut verse into words",
    "stats": "统计 Poems and votes in this chat",
    "help": "帮助 How to use the bot",
}
HELP = """\
发一张照片或几个字，我写一首诗。
Send a photo or a few words, and get a classical Chinese poem.

明月 · 想家了 · 五绝 梅花 · homesick
秋夜 七律 新韵 繁体 · 登楼 押尤韵

/acrostic 春夏秋冬
/continue 独坐小窗前
/rewrite 3 回复一首诗 in reply to a poem

在群里 In a group:
/poem@{bot} 明月
也可以用 /poem@{bot} 回复一张照片。 Or reply to a photo with it.

/check 白日依山尽，黄河入海流。欲穷千里目，更上一层楼。
/check 新韵 … 按中华新韵检查 checks by 中华新韵
/segment 白日依山尽
/stats"""
NO_THEME = "请给一个主题，或回复一张照片。\nGive a theme, or reply to a photo: /poem@{bot} 明月"
NO_POEM = "请在命令后贴上诗，或回复一首诗。\nPaste the poem after the command, or reply to one."
NO_ACROSTIC = "请给二到八个字。\nGive 2-8 characters: /acrostic@{bot} 春夏秋冬"
NO_FIRST_LINE = "请给一句五言或七言。\nGive a line of 5 or 7 characters: /continue@{bot} 独坐小窗前"
NO_REWRITE = (
    "请回复一首诗，并写上第几句。\nReply to a poem with the line's number: /rewrite@{bot} 3"
)
UNREADABLE = "我只看得懂照片和文字。\nI can only read photos and words."
DOWNLOAD_FAILED = (
    "照片下载失败，请再发一次。\nI could not download the picture. Please send it again."
)
FAULT = "出错了，请再试一次。\nSomething went wrong. Please try again."
VOTED = {1: "👍 谢谢！ Thank you!", -1: "👎 已记下。 Noted.", 0: "已撤回。 Vote taken back."}
NO_SUCH_POEM = "找不到这首诗。 This poem is not known here."


def outcome_text(outcome: Outcome) -> str:
    if outcome.poem:
        themes = f"主题 Theme: {'、'.join(outcome.poem.themes)}"
        return "\n".join([str(outcome.poem), "", themes, *(n.text for n in outcome.poem.notes)])
    return outcome.error or FAULT


def statistics_text(figures: Statistics) -> str:
    share = "—" if figures.satisfaction is None else f"{figures.satisfaction:.0%}"
    return (
        f"诗 Poems: {figures.poems}\n"
        f"投票 Votes: {figures.votes} (👍 {figures.up} · 👎 {figures.down})\n"
        f"满意度 Satisfaction: {share}"
    )
