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
# The switch of traffic does not wait for the operator.
- apiGroups: [""]
  resources: [services]
  resourceNames: [{{ .Service }}]
  verbs: [patch]
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: {{ .Servers }}
  verbs: [delete]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [deletecollection]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Name }}}
subjects:
- {kind: ServiceAccount, name: {{ .Name }}, namespace: {{ .Namespace }}}
