"""Keeps the data folder from other users. It holds photos, chat ids and the key of the hashes."""

import stat
from contextlib import suppress
from pathlib import Path

from poetcore.errors import InputError

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_private(folder: Path) -> None:
    """Make the folder if need be, and close it and what it holds to all but its owner.

    Of its subfolders only Redis's is entered, since any other is not ours to change throughout.
    """
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & stat.S_ISVTX:
            raise InputError(f"{folder} is shared by all users. Give POETBOT_DATA_DIR its own.")
        _close(folder)
        for path in [*folder.iterdir(), *folder.glob("appendonlydir/*")]:
            # Another user's, such as a volume's lost+found, is now out of reach anyway.
            with suppress(FileNotFoundError, PermissionError):
                if not path.is_symlink():
                    _close(path)
        if folder.stat().st_mode & _OTHERS:
            raise InputError(f"{folder} keeps no permissions. Choose another POETBOT_DATA_DIR.")
    except OSError as error:
        raise InputError(
            f"Cannot use {folder} as POETBOT_DATA_DIR: {error.strerror}. "
            "It must be a folder that this user owns."
        ) from error


def _close(path: Path) -> None:
    if (mode := stat.S_IMODE(path.stat().st_mode)) & _OTHERS:
        path.chmod(mode & ~_OTHERS)
