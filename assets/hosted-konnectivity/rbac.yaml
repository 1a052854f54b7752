apiVersion: v1
kind: ServiceAccount
metadata:
  name: konnectivity-agent
---
# The server reviews each agent's token.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shardplane:konnectivity-server
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: {{ .KonnectivityUser }}}
