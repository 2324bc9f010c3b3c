{{- /*
The chart runs the image's own `slipway install` and `slipway uninstall`, and holds no copy of the manifests.
Helm could not apply them itself: some need the platform to answer first, some are the administrator's to
edit, and deleting the APIs without first parking their objects' dependents would delete users' workloads.
*/}}
{{- $image := required "set the value image to the platform's image, such as registry.example.com/slipway:1" .Values.image }}
{{- $install := list "install" (print "--image=" $image) "--values=/etc/slipway/values.yaml" (print "--timeout=" .Values.timeout) }}
{{- range $hooks, $args := dict "post-install,post-upgrade,post-rollback" $install "pre-delete" (list "uninstall") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: slipway-{{ first $args }}
  namespace: slipway-system
  annotations:
    helm.sh/hook: {{ $hooks }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: slipway-installer
      enableServiceLinks: false
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: installer
        image: {{ quote $image }}
        args: {{ toJson $args }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: values, mountPath: /etc/slipway, readOnly: true}]
      volumes: [{name: values, configMap: {name: slipway-chart-values, optional: true}}]
{{- end }}
