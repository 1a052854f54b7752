apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Names.Workload }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Names.Workload }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ .Names.Lease }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ .Record }}]
  verbs: [get]
- apiGroups: [""]
  resources: [pods]
  resourceNames: {{ .Shard.Widest.MemberNames }}
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Names.Workload }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Names.Workload }}}
subjects:
- {kind: ServiceAccount, name: {{ .Names.Workload }}, namespace: {{ .Namespace }}}
