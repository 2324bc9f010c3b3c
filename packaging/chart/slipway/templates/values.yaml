{{- if ne .Release.Namespace "slipway-system" }}
{{- fail "install this chart with --namespace slipway-system --create-namespace" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: slipway-chart-values
  namespace: slipway-system
data:
  values.yaml: {{ omit .Values "image" "timeout" "global" | toYaml | quote }}
