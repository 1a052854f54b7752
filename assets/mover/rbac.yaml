apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Name }}
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ .Record }}]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Name }}}
subjects:
- {kind: ServiceAccount, name: {{ .Name }}, namespace: {{ .Namespace }}}
