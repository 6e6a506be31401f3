"""The trained bundle: a folder of data files, with a manifest that vouches for them."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from poetcore.errors import InputError

SHIPPED = Path(__file__).parent / "bundled"

MANIFEST = "manifest.json"
SEGMENTER = "segmenter.npz"
LEXICON = "lexicon.json"
STOCK_WORDS = "stock-words.json"
TOPICS = "topics.npz"
THEME_EMBEDDINGS = "theme-embeddings.npz"
RHYME_BOOKS = {"平水韵": "pingshui.json", "中华新韵": "xinyun.json"}
COPIES = "copies.npz"
TRADITIONAL = "traditional.json"
CRITIC = "critic.safetensors"
# Format 1 alone has this.
NETWORK = "network.safetensors"
# Format 2 alone has these. The first two are folders.
LARGE, SMALL = "large", "small"
WRITER = "writer.safetensors"
INTENT = "intent.safetensors"
FORBIDDEN_WORDS = "forbidden-words.toml"
MARKER_WORDS = "marker-words.json"
SYNONYMS = "synonyms.json"

_IN_EVERY_FORMAT = (
    *(CRITIC, STOCK_WORDS, COPIES, SEGMENTER, LEXICON, TOPICS, THEME_EMBEDDINGS),
    *(TRADITIONAL, *RHYME_BOOKS.values()),
)
FILES = {
    1: (NETWORK, *_IN_EVERY_FORMAT),
    2: (WRITER, INTENT, FORBIDDEN_WORDS, MARKER_WORDS, SYNONYMS, *_IN_EVERY_FORMAT),
}


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, folder: Path | str | None = None) -> "Bundle":
        folder = Path(folder or SHIPPED)
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            found = manifest["format_version"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder} is not a bundle: it has no readable {MANIFEST}.") from error
        if found not in list(FILES):
            raise InputError(
                f"The bundle in {folder} has format {found}, and this release reads formats up to "
                f"{max(FILES)}. Upgrade poetbot."
            )
        return cls(folder, manifest)

    @classmethod
    def seal(cls, folder: Path, about: dict[str, Any], format_version: int) -> "Bundle":
        """Write the manifest for the files in `folder`."""
        names = list(FILES[format_version])
        for network in (LARGE, SMALL) if format_version > 1 else ():
            names += sorted(f"{network}/{p.name}" for p in (folder / network).glob("*.safetensors"))
        checksums = {name: checksum(folder / name) for name in names}
        version = hashlib.sha256("".join(checksums.values()).encode()).hexdigest()[:12]
        manifest = {
            "format_version": format_version,
            "version": version,
            "sha256": checksums,
        } | about
        text = json.dumps(manifest, ensure_ascii=False, indent=2)
        (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")
        return cls(folder, manifest)

    @property
    def version(self) -> str:
        return str(self.manifest["version"])

    @property
    def format(self) -> int:
        return int(self.manifest["format_version"])

    @property
    def names(self) -> list[str]:
        """The paths of its files, from its folder."""
        return list(self.manifest["sha256"])

    @property
    def about(self) -> dict[str, Any]:
        """How it was made."""
        sealed = ("format_version", "version", "sha256")
        return {key: value for key, value in self.manifest.items() if key not in sealed}

    def file(self, name: str) -> Path:
        """The path of a file, once it has matched its checksum."""
        path = self.folder / name
        if not path.is_file() or checksum(path) != self.manifest["sha256"].get(name):
            raise InputError(f"{path} is missing or damaged. Reinstall or rebuild the bundle.")
        return path

    def files_in(self, folder: str) -> list[Path]:
        """The paths of a network's parts, once they have matched their checksums."""
        return [self.file(name) for name in self.names if name.startswith(f"{folder}/")]
