apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Name }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: {{ .Name }}}
