import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw

from poetcore import InputError, Request
from poetcore.intent.topic import Topic
from poetcore.themes.lexicon import Lexicon
from poetcore.themes.pictures import open_picture
from poetcore.training.theme_list import read_theme_list
from tests.support.shared import SHARED, crescent_moon, encoded, needs_shared


def test_there_are_1000_themes_with_phrases_and_300_can_be_seen(poet):
    listed = read_theme_list()
    assert [theme.name for theme in listed] == list(poet.lexicon.themes)
    assert sum(bool(theme.related) for theme in poet.lexicon.themes.values()) >= 1000
    assert len(poet.recognize(crescent_moon(), count=2000)) >= 300
    terms = [term for theme in listed for term in (theme.name, *theme.aliases)]
    assert len(terms) == len(set(terms))


def test_every_theme_can_open_a_poem_of_either_width(poet):
    for name, theme in poet.lexicon.themes.items():
        for form in ("五绝", "七绝"):
            draft = poet.writer.plan(
                poet.writer.brief(Request.of(name, form=form, seed=0), Topic([theme]))
            )
            assert draft.keywords[0] in theme.key_phrases, name


@pytest.mark.parametrize(
    ("words", "themes"),
    [
        ("明月", ["明月"]),
        (" 月亮！", ["明月"]),
        ("思鄉", ["思乡"]),
        ("想家了", ["思乡"]),
        ("Homesick", ["思乡"]),
        ("a poem about cats", ["猫"]),
        ("🐼", ["熊猫"]),
        ("冰轮", ["明月"]),
        ("写一首关于秋天的五言绝句", ["秋天"]),
        ("祝妈妈生日快乐", ["母寿"]),
        ("今天下雨", ["雨"]),
        ("我家的猫", ["猫"]),
        ("首都", ["北京"]),
        ("加班到深夜", ["加班", "深夜"]),
        ("🌙", ["新月"]),
        ("🐶❤️", ["狗", "爱情"]),
        ("有点不高兴", ["失意"]),
    ],
)
def test_themes_are_found_in_what_people_type(poet, words, themes):
    topic = poet.brief(Request.of(words)).topic
    assert (sorted(theme.name for theme in topic.themes), topic.notes) == (sorted(themes), [])


def test_words_outside_the_lexicon_go_to_the_nearest_theme_and_the_poem_says_so(poet):
    poem = poet.write("macchiato", effort="fast")
    assert poem.themes == ["咖啡"]
    assert "No theme fits exactly, so the poem is about 咖啡" in poem.notes[0].text


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (
            "用繁体写一首秋夜的七言律诗，押尤韵",
            {"form": "七律", "script": "traditional", "rhyme": "尤"},
        ),
        ("秋夜 新韻", {"book": "中华新韵", "rhyme": "", "script": "simplified"}),
        ("藏头诗：春夏秋冬", {"acrostic": "春夏秋冬", "form": "七绝"}),
        ("用“生日快樂”寫一首藏頭詩", {"acrostic": "生日快樂", "script": "traditional"}),
        ("帮我用李小明写一首五言藏头诗", {"acrostic": "李小明", "form": "五绝"}),
        ("写一首我爱你的藏头诗", {"acrostic": "我爱你"}),
    ],
)
def test_options_are_read_from_the_words(words, options):
    assert vars(Request.of(words)).items() >= options.items()


def screenshot():
    image = Image.new("RGB", (600, 900), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 600, 70), fill=(40, 90, 200))
    for row, text in enumerate(["Settings", "Wi-Fi", "Bluetooth", "Battery 84%", "Storage"] * 2):
        draw.text((24, 20 + 85 * row), text, "black" if row else "white", font_size=30)
        draw.line((0, 75 + 85 * row, 600, 75 + 85 * row), "grey")
    return encoded(image, "PNG")


@pytest.mark.parametrize(
    "photo", [screenshot(), encoded(Image.new("RGB", (300, 200), "navy"))], ids=len
)
def test_a_screenshot_or_blank_gets_an_honest_note_and_a_caption_still_steers(poet, photo):
    assert "Not sure what this is" in poet.write(photo=photo, effort="fast").notes[0].text
    assert poet.write("梅花", photo=photo, effort="fast").themes == ["梅花"]


@needs_shared
def test_a_photo_gives_its_subject_its_surroundings_and_its_hour(poet):
    poem = poet.write(photo=SHARED / "image-formats" / "jpeg_progressive.jpg", effort="fast")
    assert (set(poem.themes), poem.notes) == ({"沙滩", "大海", "白云"}, [])
    assert "夜" not in poem.times


@pytest.mark.parametrize(
    ("words", "given", "form"),
    [
        ("明月", None, "七绝"),
        ("写一首五言绝句", None, "五绝"),
        ("七律 秋", None, "七律"),
        ("七律 秋", "五絕", "五绝"),
        ("五月七夕", None, "七绝"),
    ],
)
def test_the_form_is_given_or_named_in_the_words(words, given, form):
    assert Request.of(words, form=given).form == form


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "empty"),
        ({"words": "\ufeff\u3000\n"}, "empty"),
        ({"words": "月" * 201}, "201 characters"),
        ({"words": "月", "form": "五"}, "form"),
        ({"words": "月", "effort": "max"}, "effort"),
        ({"words": "月", "seed": -1}, "seed"),
        ({"words": "月", "seed": 1.5}, "seed"),
        ({"words": "月", "seed": "1"}, "seed"),
        ({"words": "月", "book": "韵\ud83d"}, "rhyme book"),
        ({"words": "月", "form": "五\ud83d"}, "form"),
        ({"photo": "missing.jpg"}, "No such file"),
        ({"photo": b""}, "empty"),
        ({"photo": b"%PDF-1.4"}, "not a picture"),
        ({"photo": crescent_moon()[:3000]}, "cut short"),
        ({"photo": bytes(20 << 20) + b"!"}, "20 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_raises_a_value_error_that_names_the_cause(poet, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        poet.write(**arguments)


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(side):
    png = bytearray(encoded(Image.new("L", (1, 1)), "PNG"))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(InputError, match="120 megapixels"):
        open_picture(bytes(png), 224)


def test_pictures_come_out_upright_opaque_and_at_their_true_brightness():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert open_picture(encoded(Image.new("RGB", (40, 20)), exif=exif), 224).size == (20, 40)
    clear = encoded(Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG")
    assert open_picture(clear, 224).getpixel((0, 0)) == (255, 255, 255)
    grey = encoded(Image.fromarray(np.full((8, 8), 0x8000, dtype=np.uint16)), "PNG")
    assert open_picture(grey, 224).getpixel((0, 0)) == (128, 128, 128)


@needs_shared
def test_every_ordinary_format_opens():
    paths = [path for path in (SHARED / "image-formats").iterdir() if path.suffix != ".tsv"]
    assert len(paths) >= 25
    for path in paths:
        picture = open_picture(path.read_bytes(), 224)
        assert (picture.mode, np.asarray(picture).std() > 1) == ("RGB", True), path.name


def test_a_photo_is_recognised_from_a_path_or_bytes(poet, tmp_path):
    path = tmp_path / "night.png"
    Image.open(io.BytesIO(crescent_moon())).save(path)
    for photo in (path, crescent_moon()):
        first, second, *_ = poet.recognize(photo)
        assert "月" in first.name
        assert 1 >= first.score > second.score > 0


def test_a_lexicon_file_is_read_however_it_was_saved(tmp_path):
    rows = ["<begin>\t1\t天文类", "1\t雪\t琼瑶 飞雪 玉树开琼花", "", "<end>\t1\t天文类"]
    path = tmp_path / "lexicon.txt"
    path.write_bytes("\r\n".join(rows).replace("飞", "飛").encode("utf-8-sig"))
    assert Lexicon.read_shixuehanying(path).themes["雪"].phrases == ["飞雪", "琼瑶"]
    path.write_text("雪,琼瑶")
    with pytest.raises(InputError, match="Line 1"):
        Lexicon.read_shixuehanying(path)


@pytest.mark.parametrize("words", ["中秋不能回家", "今年不回家", "过年回不了家", "没法回家了"])
def test_not_going_home_is_a_setback_and_no_homecoming(poet, words):
    topic = poet.brief(Request.of(words)).topic
    assert (topic.intent.occasion, words in topic.prompt) == ("setback", True)
    assert "回家" not in [theme.name for theme in topic.themes]


def test_a_poem_for_a_grandmother_has_no_grandfather(poet):
    poems = [poet.write("外婆", seed=seed, effort="fast") for seed in range(8)]
    assert set("父爷椿翁").isdisjoint("".join(line for poem in poems for line in poem.lines))
