apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Names.Workload }}
spec:
  podSelector:
    matchLabels: {app: {{ .Names.Workload }}}
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector: {matchLabels: {app: {{ .Names.Workload }}}}
    ports: [{port: 2379, protocol: TCP}, {port: 2380, protocol: TCP}, {port: 9980, protocol: TCP}, {port: 9981, protocol: TCP}]
  - from:
    - podSelector: {matchLabels: {app: kube-apiserver}}
    - podSelector: {matchLabels: {app: shardplane-mover}}
    - podSelector: {matchLabels: {app: shardplane-backup}}
    ports: [{port: 2379, protocol: TCP}]
  - from:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ .OperatorNamespace }}}}
      podSelector: {matchLabels: {app: control-plane-operator}}
    ports: [{port: 2379, protocol: TCP}, {port: 9980, protocol: TCP}, {port: 9981, protocol: TCP}]
  - from:
    - namespaceSelector: {matchLabels: {shardplane.io/scraper: "true"}}
    ports: [{port: 2381, protocol: TCP}]
