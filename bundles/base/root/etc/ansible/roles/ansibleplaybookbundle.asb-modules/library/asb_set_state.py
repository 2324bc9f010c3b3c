#!/usr/bin/python3
"""Keeps values for later actions on the instance, which read them with the asb_state lookup."""

import json

from ansible.module_utils.asb import Sandbox
from ansible.module_utils.basic import AnsibleModule


def main() -> None:
    module = AnsibleModule(argument_spec={"fields": {"type": "dict", "required": True}})
    fields = module.params["fields"].items()
    Sandbox(module).store("configmaps", {key: value if isinstance(value, str) else json.dumps(value) for key, value in fields})


if __name__ == "__main__":
    main()
