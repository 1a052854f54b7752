apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Name }}
spec:
  rules:
  - host: {{ .Spec.IngressHost }}
