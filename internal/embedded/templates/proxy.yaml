# Gives new pods the host's proxy settings, without any login, unless they set their own.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: slipway-host-proxy}
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
    namespaceSelector:
      matchExpressions: [{key: slipway.io/host-proxy, operator: NotIn, values: ["false"]}]
  variables:
  - name: settings
    expression: |-
      { {{- range $i, $v := .Proxy}}{{if $i}}, {{end}}{{printf "%q: %q" $v.Name $v.Value}}{{end -}} }
  mutations:
{{- range .ContainerLists}}
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: |-
        Object{spec: Object.spec{ {{- .}}: object.spec.?{{.}}.orValue([]).map(c, Object.spec.{{.}}{
          name: c.name,
          env: variables.settings
            .filter(name, !c.?env.orValue([]).exists(e, e.name.lowerAscii() == name.lowerAscii()))
            .map(name, Object.spec.{{.}}.env{name: name, value: variables.settings[name]})
        })}}
{{- end}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: slipway-host-proxy}
spec: {policyName: slipway-host-proxy}
