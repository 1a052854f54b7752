apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Name }}
  annotations: {{ .AccountAnnotations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Name }}
rules:
- apiGroups: [shardplane.io]
  resources: [hostedcontrolplanes]
  resourceNames: [{{ .Plane }}]
  verbs: [get]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: {{ .ConfigMaps }}
  verbs: [get]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ .Secrets }}
  verbs: [get]
{{- if .Restores }}
# Its report to the operator.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ .Name }}]
  verbs: [get, update]
{{- else }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: {{ .Leases }}
  verbs: [get, update]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Name }}}
subjects:
- {kind: ServiceAccount, name: {{ .Name }}, namespace: {{ .Namespace }}}
