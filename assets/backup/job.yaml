apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Job }}
  labels: {shardplane.io/errand: {{ .ID }}}
spec:
  # The operator decides whether to try again.
  backoffLimit: 0
  template:
    metadata:
      {{- template "labels" . }}
    spec:
      restartPolicy: Never
      {{- template "pod" . }}
