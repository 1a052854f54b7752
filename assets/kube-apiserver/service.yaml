apiVersion: v1
kind: Service
metadata:
  name: {{ .Service }}
spec:
  selector: {{ template "selector" . }}
  ports:
  - {name: https, port: 6443}
