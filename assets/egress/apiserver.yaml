# Whatever is open here is open to tenants, through webhooks and proxy requests.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shardplane-egress-apiserver
spec:
  podSelector:
    matchLabels: {shardplane.io/egress: apiserver}
  policyTypes: [Egress]
  egress: {{ .APIServer }}
