"""Keeps a poem from stating an age or a length of time that its request did not give."""

import re

_DIGITS = "零一二三四五六七八九"
_NUMERAL = "[一二两三四五六七八九十廿卅]"
_NUMBER = re.compile(rf"\d+|{_NUMERAL}+")
# A count of years or days, or any number over ten. 一年 is a turn of phrase, and counts nothing.
_COUNT = f"(?!一(?!{_NUMERAL}))(?:{_NUMERAL}+(?=[年载岁旬周日天])|[廿卅]|{_NUMERAL}十|十{_NUMERAL})"


def _in_numerals(number: int) -> str:
    tens, ones = divmod(number, 10)
    return f"{_DIGITS[tens] * (tens > 1)}{'十' * (tens > 0)}{_DIGITS[ones] * (ones > 0)}"


def _spellings(typed: str) -> set[str]:
    """Return the ways in which verse writes a number: 25 is 二十五 or 廿五, and 60 is also 六旬."""
    if typed.isdecimal():
        typed = _in_numerals(int(typed)) if len(typed) <= 2 else ""
    short = typed.replace("二十", "廿").replace("三十", "卅")
    two = {"二": "两", "两": "二"}.get(typed, "")
    return {typed, short, two, re.sub("(?<=.)十$", "旬", typed)} - {""}


def false_counts(asked: str) -> str:
    """Return a pattern that finds any count but those in the request."""
    given = sorted(own for typed in _NUMBER.findall(asked) for own in _spellings(typed))
    true = "".join(f"(?!{own}(?!{_NUMERAL}|旬))" for own in given)
    return f"(?<!{_NUMERAL}){true}(?={_COUNT}){_NUMERAL}+"
