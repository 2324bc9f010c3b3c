# The platform's image, such as registry.example.com/slipway:1. It is required.
image: ""
# How long the installer waits for the platform to be healthy. Keep Helm's --timeout (5m) above it.
timeout: 4m

# Every other value is one of `slipway install -f`, which checks it.
#
# appsDomain: apps.example.com
# imagePullSecrets: [mirror]
# registry:
#   storage: {size: 100Gi, storageClassName: nfs, accessMode: ReadWriteMany}
# broker:
#   openshift: {keep_namespace_on_error: true}
