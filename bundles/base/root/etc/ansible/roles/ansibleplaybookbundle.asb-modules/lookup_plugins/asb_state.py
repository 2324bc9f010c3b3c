"""Reads values that an earlier action kept with asb_set_state. One that was never set is empty."""

from __future__ import annotations

import os
from pathlib import Path

from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: object = None, **_: object) -> list[str]:
        folder = Path(os.environ.get("BUNDLE_STATE_LOCATION", "/etc/apb/state"))
        return [(folder / key).read_text() if (folder / key).is_file() else "" for key in terms]
