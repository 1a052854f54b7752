# The API is for everyone who can authenticate.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kube-apiserver
spec:
  podSelector:
    matchLabels: {app: kube-apiserver}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 6443, protocol: TCP}]
