apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Names.Workload }}
spec:
  selector:
    matchLabels: {app: {{ .Names.Workload }}}
  endpoints:
  - port: metrics
    scheme: https
    tlsConfig:
      serverName: {{ .Names.ClientService }}
      ca: {configMap: {name: etcd-ca, key: ca.crt}}
      cert: {secret: {name: etcd-metrics-client-tls, key: etcd-client.crt}}
      keySecret: {name: etcd-metrics-client-tls, key: etcd-client.key}
    relabelings:
    # The management cluster's own alerts take every job with "etcd" in its name for theirs.
    - {action: replace, targetLabel: job, replacement: {{ printf "hosted-shard-%s" .Shard.Name }}}
    - {action: replace, targetLabel: operator, replacement: {{ .OperatorNamespace }}}
    - {action: replace, targetLabel: plane, replacement: {{ .Plane }}}
    - {action: replace, targetLabel: shard, replacement: {{ .Shard.Name }}}
