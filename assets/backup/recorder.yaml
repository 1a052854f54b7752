# Two at once are safe, so that a node which is out of reach holds up no backup.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .ID }}
spec:
  replicas: 1
  revisionHistoryLimit: 0
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: {{ .Name }}, shardplane.io/errand: {{ .ID }}}
  template:
    metadata:
      {{- template "labels" . }}
    spec:
      {{- template "pod" . }}
        livenessProbe:
          httpGet: {path: /recorder, port: 9980}
          periodSeconds: 10
          timeoutSeconds: 5
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .ID }}
spec:
  podSelector:
    matchLabels: {shardplane.io/errand: {{ .ID }}}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ .OperatorNamespace }}}}
      podSelector: {matchLabels: {app: control-plane-operator}}
    ports: [{port: 9980, protocol: TCP}]
