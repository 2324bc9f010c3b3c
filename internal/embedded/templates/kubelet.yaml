apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://{{.ContainerdSocket}}
# The same containerd, behind the gate that applies the cluster's registrySources.
imageServiceEndpoint: unix:///run/containerd/pulls.sock
clusterDomain: cluster.local
clusterDNS: [{{.NodeIP}}]
maxPods: 500
podPidsLimit: 4096
# Pods together get no more than what this leaves, so that they cannot starve the control plane and the platform.
systemReserved: {cpu: 250m, memory: 1Gi, pid: "2000"}
kubeAPIQPS: 200
kubeAPIBurst: 400
serializeImagePulls: false
seccompDefault: true

address: {{.NodeIP}}
tlsCertFile: {{.DataDir}}/pki/kubelet/tls.crt
tlsPrivateKeyFile: {{.DataDir}}/pki/kubelet/tls.key
readOnlyPort: 0
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: {{.DataDir}}/pki/kubelet/ca.crt}
authorization: {mode: Webhook}

# The node is a guest on someone's machine: it takes the host's cgroup version,
# swap and limits as they are.
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
volumePluginDir: {{.DataDir}}/kubelet/flex
featureGates: {KubeletInUserNamespace: true}

# The disk is shared, so a percentage says little. Images go when they have long been unused, unless they were loaded.
imageGCHighThresholdPercent: 100
imageMaximumGCAge: 24h
evictionHard: {memory.available: 100Mi, nodefs.available: 256Mi}
evictionPressureTransitionPeriod: 30s
