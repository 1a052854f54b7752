apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Names.Workload }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: {{ .Names.Workload }}}
