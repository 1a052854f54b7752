# The apiservers' own Service may be a load balancer.
apiVersion: v1
kind: Service
metadata:
  name: router-metrics
  labels: {app: router-metrics}
spec:
  clusterIP: None
  # A router has most to say while its apiserver is not ready.
  publishNotReadyAddresses: true
  selector: {app: kube-apiserver}
  ports:
  - {name: metrics, port: 9983}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: router-metrics
spec:
  podSelector:
    matchLabels: {app: kube-apiserver}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector: {matchLabels: {shardplane.io/scraper: "true"}}
    ports: [{port: 9983, protocol: TCP}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: router
spec:
  selector:
    matchLabels: {app: router-metrics}
  endpoints:
  - port: metrics
    scheme: https
    tlsConfig:
      serverName: kube-apiserver
      ca: {configMap: {name: kube-trust, key: ca.crt}}
      cert: {secret: {name: kube-metrics-client-tls, key: tls.crt}}
      keySecret: {name: kube-metrics-client-tls, key: tls.key}
    relabelings:
    - {action: replace, targetLabel: job, replacement: hosted-router}
    - {action: replace, targetLabel: operator, replacement: {{ .OperatorNamespace }}}
    - {action: replace, targetLabel: plane, replacement: {{ .Plane }}}
