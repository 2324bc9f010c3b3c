"""Leaves the failure that ended a playbook where the broker shows it to the user."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ansible.plugins.callback import CallbackBase

if TYPE_CHECKING:
    from ansible.executor.stats import AggregateStats
    from ansible.executor.task_result import TaskResult


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "termination_message"

    failure = ""

    def v2_runner_on_failed(self, result: TaskResult, ignore_errors: bool = False) -> None:
        # Under no_log, Ansible has already taken these fields out.
        reason = result._result.get("stderr") or result._result.get("msg") or "see the bundle's log"
        self.failure = f"{result.task_name}: {reason}"

    def v2_playbook_on_stats(self, stats: AggregateStats) -> None:
        with suppress(OSError):
            if stats.failures:
                Path("/dev/termination-log").write_text(self.failure[:1000])
