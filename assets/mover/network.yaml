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
---
# The operator asks each router how far it has come.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: router-status
spec:
  podSelector:
    matchLabels: {app: kube-apiserver}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ .OperatorNamespace }}}}
      podSelector: {matchLabels: {app: control-plane-operator}}
    ports: [{port: 9982, protocol: TCP}]
