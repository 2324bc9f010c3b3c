"""The older name of the k8s lookup."""

from ansible_collections.kubernetes.core.plugins.lookup.k8s import LookupModule

__all__ = ["LookupModule"]
