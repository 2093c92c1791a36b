"""Everything that is kept, under one folder: versioned, written atomically, and keyed by content."""

from gtb_platform.store.keys import code_version, digest, file_digest
from gtb_platform.store.panels import load_panel, save_panel
from gtb_platform.store.store import FORMAT, Store, default_home, read_json, replacing, write_json

__all__ = [
    "FORMAT",
    "Store",
    "code_version",
    "default_home",
    "digest",
    "file_digest",
    "load_panel",
    "read_json",
    "replacing",
    "save_panel",
    "write_json",
]
