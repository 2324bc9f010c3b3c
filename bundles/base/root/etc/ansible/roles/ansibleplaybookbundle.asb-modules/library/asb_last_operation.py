#!/usr/bin/python3
"""Tells the user how far the action has come."""

from ansible.module_utils.asb import Sandbox
from ansible.module_utils.basic import AnsibleModule


def main() -> None:
    module = AnsibleModule(argument_spec={"description": {"type": "str", "required": True}})
    Sandbox(module).annotate("apb_last_operation", module.params["description"])


if __name__ == "__main__":
    main()
