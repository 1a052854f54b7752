apiVersion: v1
kind: ServiceAccount
metadata:
  name: shardplane-capi-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shardplane-capi-manager
rules:
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [shardplanecontrolplanes]
  verbs: [get, list, watch, patch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [shardplanecontrolplanes/status, shardplanecontrolplanes/finalizers]
  verbs: [update]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch]
- apiGroups: [shardplane.io]
  resources: [hostedcontrolplanes]
  verbs: [get, list, watch, create, patch, update, delete]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, create, delete]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, create, update, delete]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [kube-trust, shardplane-record]
  verbs: [get]
# A namespace that still has a volume is not deleted.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shardplane-capi-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shardplane-capi-manager}
subjects:
- {kind: ServiceAccount, name: shardplane-capi-manager, namespace: {{ .Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shardplane-capi-leader-election
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shardplane-capi-leader-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shardplane-capi-leader-election}
subjects:
- {kind: ServiceAccount, name: shardplane-capi-manager, namespace: {{ .Namespace }}}
---
# The kubeadm bootstrap provider reads a Cluster's control plane, and its own role has only kubeadm's kind.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shardplane-capi-reader
rules:
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [shardplanecontrolplanes]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shardplane-capi-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shardplane-capi-reader}
subjects:
# As a user, because clusterctl moves every ServiceAccount here into this provider's namespace.
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:serviceaccount:capi-kubeadm-bootstrap-system:capi-kubeadm-bootstrap-manager"}
