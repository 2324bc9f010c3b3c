"""What the asb modules share: writing to the bundle's own pod, and to objects named after it."""

from __future__ import annotations

import http.client
import json
import os
import ssl
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
CONFLICT = 409


class Sandbox:
    """The namespace in which the bundle runs. Outside a pod it ends the module, with nothing done."""

    def __init__(self, module: AnsibleModule) -> None:
        self.module = module
        self.pod, self.namespace = os.environ.get("POD_NAME"), os.environ.get("POD_NAMESPACE")
        if not self.pod or not self.namespace:
            module.exit_json(skipped=True, msg="not in a bundle's pod: POD_NAME and POD_NAMESPACE are not set")

    def annotate(self, key: str, value: str) -> None:
        """A patch, unlike an update, cannot conflict with the kubelet's writes."""
        self._finish(*self._call("PATCH", f"pods/{self.pod}", {"metadata": {"annotations": {key: value}}}))

    def store(self, resource: str, data: dict[str, str]) -> None:
        """Create the Secret or ConfigMap that is named after the pod, or add to it."""
        status, reply = self._call("POST", resource, {"metadata": {"name": self.pod}, "data": data})
        if status == CONFLICT:
            status, reply = self._call("PATCH", f"{resource}/{self.pod}", {"data": data})
        self._finish(status, reply)

    def _finish(self, status: int, reply: str) -> None:
        if status >= 300:
            self.module.fail_json(msg=f"the cluster answered {status}: {reply}")
        self.module.exit_json(changed=True)

    def _call(self, method: str, path: str, body: dict[str, object]) -> tuple[int, str]:
        trust = ssl.create_default_context(cafile=str(ACCOUNT / "ca.crt"))
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
        link = http.client.HTTPSConnection(host, port, context=trust, timeout=60)
        link.request(method, f"/api/v1/namespaces/{self.namespace}/{path}", json.dumps(body), {
            "Authorization": "Bearer " + (ACCOUNT / "token").read_text(),
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        })
        reply = link.getresponse()
        return reply.status, reply.read().decode()
