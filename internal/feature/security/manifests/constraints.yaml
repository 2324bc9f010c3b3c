# The stock constraints allow what OpenShift's of the same names do. Administrators may edit them.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: restricted-v2
  annotations:
    release.openshift.io/create-only: "true"
    kubernetes.io/description: The default for everyone. A UID of the project's range, no capabilities, and nothing of the host.
runAsUser: {type: MustRunAsRange}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
allowPrivilegeEscalation: false
requiredDropCapabilities: [ALL]
allowedCapabilities: [NET_BIND_SERVICE]
seccompProfiles: [runtime/default]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: restricted
  annotations:
    release.openshift.io/create-only: "true"
    kubernetes.io/description: As restricted-v2, but containers keep most of the usual capabilities and may gain privileges.
runAsUser: {type: MustRunAsRange}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
requiredDropCapabilities: [KILL, MKNOD, SETUID, SETGID]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: nonroot-v2
  annotations:
    release.openshift.io/create-only: "true"
    kubernetes.io/description: As restricted-v2, with any UID but root's.
runAsUser: {type: MustRunAsNonRoot}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
allowPrivilegeEscalation: false
requiredDropCapabilities: [ALL]
allowedCapabilities: [NET_BIND_SERVICE]
seccompProfiles: [runtime/default]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: nonroot
  annotations:
    release.openshift.io/create-only: "true"
    kubernetes.io/description: As restricted, with any UID but root's.
runAsUser: {type: MustRunAsNonRoot}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
requiredDropCapabilities: [KILL, MKNOD, SETUID, SETGID]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: anyuid
  annotations:
    release.openshift.io/create-only: "true"
    kubernetes.io/description: Any UID, root's too, and nothing of the host.
runAsUser: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
priority: 10
requiredDropCapabilities: [MKNOD]
groups: ["system:cluster-admins"]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: hostnetwork-v2
  annotations:
    release.openshift.io/create-only: "true"
    kubernetes.io/description: As restricted-v2, with the host's network and ports.
runAsUser: {type: MustRunAsRange}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: MustRunAs}
seLinuxContext: {type: MustRunAs}
allowPrivilegeEscalation: false
requiredDropCapabilities: [ALL]
allowedCapabilities: [NET_BIND_SERVICE]
seccompProfiles: [runtime/default]
allowHostNetwork: true
allowHostPorts: true
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: hostnetwork
  annotations:
    release.openshift.io/create-only: "true"
    kubernetes.io/description: As restricted, with the host's network and ports.
runAsUser: {type: MustRunAsRange}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: MustRunAs}
seLinuxContext: {type: MustRunAs}
requiredDropCapabilities: [KILL, MKNOD, SETUID, SETGID]
allowHostNetwork: true
allowHostPorts: true
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: hostmount-anyuid
  annotations:
    release.openshift.io/create-only: "true"
    kubernetes.io/description: Any UID, and the host's files. That amounts to root on the node.
runAsUser: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
requiredDropCapabilities: [MKNOD]
allowHostDirVolumePlugin: true
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, hostPath, image, nfs, persistentVolumeClaim, projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: hostaccess
  annotations:
    release.openshift.io/create-only: "true"
    kubernetes.io/description: The host's files, network and processes, with a UID of the project's range.
runAsUser: {type: MustRunAsRange}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
requiredDropCapabilities: [KILL, MKNOD, SETUID, SETGID]
allowHostNetwork: true
allowHostPorts: true
allowHostPID: true
allowHostIPC: true
allowHostDirVolumePlugin: true
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, hostPath, image, persistentVolumeClaim, projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: privileged
  annotations:
    release.openshift.io/create-only: "true"
    kubernetes.io/description: Everything. That amounts to root on the node.
runAsUser: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
allowPrivilegedContainer: true
allowHostNetwork: true
allowHostPorts: true
allowHostPID: true
allowHostIPC: true
allowHostDirVolumePlugin: true
allowedCapabilities: ["*"]
allowedUnsafeSysctls: ["*"]
seccompProfiles: ["*"]
groups: ["system:cluster-admins", "system:nodes", "system:masters"]
volumes: ["*"]
