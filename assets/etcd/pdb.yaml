apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Names.Workload }}
spec:
  maxUnavailable: 1
  {{- if .Shard.InMemory }}
  # Without a quorum no member is ready, and a drain must not take the last copies with it.
  unhealthyPodEvictionPolicy: IfHealthyBudget
  {{- else }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels: {app: {{ .Names.Workload }}}
