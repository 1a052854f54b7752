apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}
spec:
  selector: {{ .Selector }}
  publishNotReadyAddresses: true
  ports:
  - {name: copy, port: {{ .Port }}}
---
# It selects only the Job: to select the replicas would isolate them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Name }}
spec:
  podSelector:
    matchLabels: {{ .Selector }}
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector: {{ .Replicas }}
    ports:
    - {protocol: TCP, port: {{ .Port }}}
