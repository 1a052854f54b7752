apiVersion: v1
kind: ServiceAccount
metadata:
  name: control-plane-operator
  namespace: {{ .Namespace }}
---
# Each operator has a role of its own, so that those that split a fleet can come and go one by one.
{{- $role := printf "shardplane-operator-%s" .Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
rules:
# Patch is for the finalizer and one annotation. The operator never writes a spec.
- apiGroups: [shardplane.io]
  resources: [hostedcontrolplanes]
  verbs: [get, list, watch, patch]
- apiGroups: [shardplane.io]
  resources: [hostedcontrolplanes/status, hostedcontrolplanes/finalizers]
  verbs: [update]
- apiGroups: [shardplane.io]
  resources: [controlplaneaddons]
  verbs: [get, list, watch, patch]
- apiGroups: [shardplane.io]
  resources: [kubeconfigrequests]
  verbs: [list, watch, delete]
- apiGroups: [shardplane.io]
  resources: [controlplaneaddons/status, kubeconfigrequests/status]
  verbs: [update]
# An add-on's objects in a plane's namespace belong to a ConfigMap there.
- apiGroups: [""]
  resources: [configmaps/finalizers]
  verbs: [update]
# What components are made of.
- apiGroups: [""]
  resources: [services, serviceaccounts]
  verbs: &applied [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [statefulsets, deployments]
  verbs: *applied
- apiGroups: [batch]
  resources: [jobs]
  verbs: *applied
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: *applied
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies, ingresses]
  verbs: *applied
- apiGroups: [gateway.networking.k8s.io]
  resources: [tlsroutes]
  verbs: *applied
- apiGroups: [route.openshift.io]
  resources: [routes]
  verbs: *applied
- apiGroups: [route.openshift.io]
  resources: [routes/custom-host]
  verbs: [create, update]
# Without "bind" and "escalate", it can grant only what it holds.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: *applied
- apiGroups: [monitoring.coreos.com]
  resources: [servicemonitors, prometheusrules]
  verbs: *applied
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, patch, update, delete]
# Records, inventories and key material.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, patch, update, delete]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch, update, delete]
# Volumes are expanded where their class allows, and else replaced.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [get, list, watch]
# Pods run as the user that OpenShift has assigned to their namespace.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
# A member is replaced when its node, or every node that its volume can be on, is gone for good.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [get]
# Egress policies leave out the cluster's own addresses.
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  resourceNames: [kubernetes]
  verbs: [get]
- apiGroups: [networking.k8s.io]
  resources: [servicecidrs]
  verbs: [list]
# Restarts go through eviction, which honours each shard's budget. Patch keeps pods and revisions
# tied to their plane while their StatefulSet is made again. Members that a lost authority has cut
# off are deleted, and so are the apiservers that a move has replaced.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete, deletecollection]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [list, deletecollection]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# It makes those of add-ons itself.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, create, patch, delete]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list, watch]
# Only an Event says why admission refuses the pod of a StatefulSet or a Job.
- apiGroups: [""]
  resources: [events]
  verbs: [list, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
- {kind: ServiceAccount, name: control-plane-operator, namespace: {{ .Namespace }}}
