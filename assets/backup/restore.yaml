# Not a Job: it serves what it has read until every member has it, and reads again if it is replaced.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name }}
spec:
  replicas: 1
  revisionHistoryLimit: 0
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: {{ .Name }}}
  template:
    metadata:
      {{- template "labels" . }}
    spec:
      {{- template "pod" . }}
        readinessProbe:
          tcpSocket: {port: 8443}
          periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}
spec:
  selector: {app: {{ .Name }}}
  ports: [{name: seeds, port: 8443, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Name }}
spec:
  podSelector:
    matchLabels: {app: {{ .Name }}}
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector: {matchExpressions: [{key: shardplane.io/shard, operator: Exists}]}
    ports: [{port: 8443, protocol: TCP}]
