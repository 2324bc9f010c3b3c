#!/usr/bin/python3
"""Gives the instance a dashboard."""

from ansible.module_utils.asb import Sandbox
from ansible.module_utils.basic import AnsibleModule


def main() -> None:
    module = AnsibleModule(argument_spec={"dashboard_url": {"type": "str", "required": True}})
    Sandbox(module).annotate("apb_dashboard_url", module.params["dashboard_url"])


if __name__ == "__main__":
    main()
