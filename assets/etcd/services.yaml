apiVersion: v1
kind: Service
metadata:
  name: {{ .Names.ClientService }}
  labels:
    app: {{ .Names.Workload }}
    shardplane.io/shard: {{ .Shard.Name }}
spec:
  selector:
    app: {{ .Names.Workload }}
    {{- if .Shrinking }}
    statefulset.kubernetes.io/pod-name: {{ index .Shard.MemberNames 0 }}
    {{- end }}
  ports:
  - {name: etcd-client, port: 2379}
  - {name: metrics, port: 2381}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Names.DiscoveryService }}
  labels:
    shardplane.io/shard: {{ .Shard.Name }}
spec:
  clusterIP: None
  # Members must find each other before any of them can be ready.
  publishNotReadyAddresses: true
  selector: {app: {{ .Names.Workload }}}
  ports:
  - {name: peer, port: 2380}
  - {name: etcd-client, port: 2379}
