apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{ .Name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Name }}
roleRef: {kind: Role, name: {{ .Name }}}
subjects:
- {kind: User, name: {{ printf "%s-user" .Name }}}
