apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}
spec:
  selector: {{ template "selector" . }}
  ports:
  - port: 53
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Name }}
spec:
  podSelector: {}
  ingress:
  - from: [{namespaceSelector: {}}]
    ports: [{port: 53}]
