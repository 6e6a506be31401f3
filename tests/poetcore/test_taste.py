from collections import Counter

from poetcore import Poet, Request, segment


def test_a_poem_keeps_to_its_subject_season_and_mood(poet):
    def taste(char, theme, written=""):
        desk = poet._desk
        values = desk._taste.for_line([poet.lexicon.themes[theme]], written)
        return values[desk.vocabulary.encode(char)[0]]

    assert taste("藕", "荷花") > taste("藕", "边塞")
    assert (
        taste("秋", "雨", written="春风") < taste("秋", "雨") == taste("秋", "雨", written="秋风")
    )
    assert taste("泪", "生日") < taste("泪", "雨")
    assert taste("坟", "毕业") < taste("坟", "扫墓")


def test_the_bundles_stock_words_are_written_less_often(poet):
    def commonest(writer):
        names = sorted(poet.lexicon.themes)[::10]
        poems = writer.write_all(
            [Request.of(n, seed=at, effort="fast") for at, n in enumerate(names)]
        )
        lines = [line for poem in poems for line in segment(" ".join(poem.lines))]
        uses = Counter(word for line in lines for word in line if len(word) == 2)
        return sum(count for _, count in uses.most_common(5))

    assert commonest(poet) < 0.75 * commonest(Poet(poet.bundle, poet.lexicon, poet.device, {}))
