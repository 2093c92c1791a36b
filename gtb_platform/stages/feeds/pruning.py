"""Which entries of the store can be made again from what lies elsewhere."""

from functools import cache
from pathlib import Path

from gtb_platform.store import Store, file_digest, read_json


def caches(store: Store) -> list[Path]:
    """The folders that can be removed at no loss, while no run is using them.

    Data made from the archive is always among them. Data made from files is only while those files are
    unchanged: once a user's table is overwritten, the entry is the last copy of what it held.
    """

    @cache
    def unchanged(path: str, content: str) -> bool:
        return Path(path).is_file() and file_digest(Path(path)) == content

    found = sorted(store.path("parsed", "").glob("[!.]*"))
    for summary in sorted(
        path for kind in ("data", "runs") for path in store.path(kind, "").glob("[!.]*/summary.json")
    ):
        sources = read_json(summary).get("sources")
        if sources is not None and all(unchanged(*source) for source in sources.items()):
            found.append(summary.parent)
    return found
