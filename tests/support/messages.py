"""Finds, in the source, every message that can reach a user of the bot or the web page."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
_SOURCES = """
bot/texts.py bot/telegram/*.py bot/web/*.py worker/studio.py worker/store/queue.py
worker/store/claims.py poetcore/text.py poetcore/request.py poetcore/own_text.py poetcore/poe*.py
poetcore/prosody/*.py poetcore/reading/pasted.py poetcore/writing/*.py poetcore/themes/finder.py
poetcore/themes/pictures.py poetcore/themes/siglip.py poetcore/themes/hub.py bot/service.py
poetcore/paper/writing/plan.py poetcore/mending/*.py
"""
_CARRIERS = {"Text", "InputError", "BusyError", "ModelLoadingError", "ModelUnavailableError"}
_OPERATORS_ONLY = {"bot/telegram/webhook.py"}


def _literals(node):
    return [found.value for found in [node] if isinstance(getattr(found, "value", None), str)]


def user_messages():
    """Arguments of the carriers, templates kept in a variable, and the checker's sentences."""
    messages = set()
    for path in (path for pattern in _SOURCES.split() for path in ROOT.glob(pattern)):
        if (name := path.relative_to(ROOT).as_posix()) in _OPERATORS_ONLY:
            continue
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in _CARRIERS:
                messages.update(_literals(node.args[0]))
            elif isinstance(node, ast.Assign) and ast.unparse(node).startswith(
                ("message", "usage")
            ):
                messages.update(_literals(node.value))
            elif "prosody" in name and isinstance(node, ast.Constant) and node not in docstrings:
                messages.update(
                    t for t in _literals(node) if re.search(r"[a-z] [a-z]+ [a-z]|: c", t)
                )
    return messages
