# A Secret can put the store, or its STS, anywhere. Neither is a cloud's metadata service.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shardplane-egress-store
spec:
  podSelector:
    matchLabels: {shardplane.io/egress: store}
  policyTypes: [Egress]
  egress:
  - to:
    - namespaceSelector: {}
    {{- range .AllButMetadata }}
    - {{ . }}
    {{- end }}
  # The agent of EKS Pod Identity.
  - to: [{ipBlock: {cidr: 169.254.170.23/32}}, {ipBlock: {cidr: "fd00:ec2::23/128"}}]
    ports: [{port: 80, protocol: TCP}]
