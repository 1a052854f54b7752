apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Name }}
spec:
  maxUnavailable: {{ .MaxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ template "selector" . }}
