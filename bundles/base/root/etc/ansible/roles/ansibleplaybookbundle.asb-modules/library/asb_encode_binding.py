#!/usr/bin/python3
"""Hands credentials to the broker."""

import base64
import json

from ansible.module_utils.asb import Sandbox
from ansible.module_utils.basic import AnsibleModule


def main() -> None:
    module = AnsibleModule(argument_spec={"fields": {"type": "dict", "required": True, "no_log": True}})
    fields = json.dumps(module.params["fields"]).encode()
    Sandbox(module).store("secrets", {"fields": base64.b64encode(fields).decode()})


if __name__ == "__main__":
    main()
