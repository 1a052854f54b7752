apiVersion: v1
kind: ServiceAccount
metadata:
  name: coredns
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shardplane:coredns
rules:
- {apiGroups: [""], resources: [services, pods, namespaces], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shardplane:coredns
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "shardplane:coredns"}
subjects:
- {kind: ServiceAccount, name: coredns, namespace: kube-system}
