apiVersion: v1
kind: ServiceAccount
metadata:
  name: auditlog-operator
  namespace: auditlog
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: auditlog-operator
  namespace: auditlog
rules:
- apiGroups: [examples.shardplane.io]
  resources: [auditlogs, auditlogs/status, auditlogs/finalizers]
  verbs: [get, list, watch, patch, update]
- apiGroups: [""]
  resources: [configmaps, secrets, services]
  verbs: [get, list, watch, create, patch, update, delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [apps]
  resources: [deployments, statefulsets, controllerrevisions]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [list]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [ingresses, networkpolicies]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes]
  verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: auditlog-operator
  namespace: auditlog
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: auditlog-operator}
subjects:
- {kind: ServiceAccount, name: auditlog-operator, namespace: auditlog}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: auditlog-operator
rules:
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: auditlog-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: auditlog-operator}
subjects:
- {kind: ServiceAccount, name: auditlog-operator, namespace: auditlog}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: auditlog-operator
  namespace: auditlog
spec:
  # It elects no leader, so two must never run at once.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: auditlog-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: auditlog-operator}
    spec:
      serviceAccountName: auditlog-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: operator
        image: ghcr.io/shardplane/shardplane-auditlog:dev
        args: [operator, --namespace=$(NAMESPACE), --image=ghcr.io/shardplane/shardplane-auditlog:dev]
        env:
        - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        resources:
          requests: {cpu: 10m, memory: 64Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
