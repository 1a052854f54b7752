# These policies go by the label shardplane.io/egress, so they take hold with a pod template that has it:
# in a rollout, which stops if the new pods cannot reach what they need.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shardplane-egress
spec:
  podSelector:
    matchExpressions: [{key: shardplane.io/egress, operator: Exists}]
  policyTypes: [Egress]
  egress:
  # Each of the plane's servers has a policy that says whom it admits.
  - to:
    - podSelector: {matchLabels: {shardplane.io/plane: {{ .Plane }}}}
    # Amazon's plugin sees a Service's own address, and opens it only if this matches the Service's selector.
    - podSelector: {matchExpressions: [{key: app, operator: In, values: {{ .Servers }}}]}
  # A node's DNS cache may have any address, and no tenant can make an apiserver speak UDP.
  - ports: [{port: 53, protocol: UDP}]
  - to:
    - namespaceSelector:
        matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [kube-system, openshift-dns]}]
    ports:
    {{- range .DNSPorts }}
    - {port: {{ . }}, protocol: UDP}
    - {port: {{ . }}, protocol: TCP}
    {{- end }}
  {{- range .Allowed }}
  - {{ . }}
  {{- end }}
---
# By port alone: the API's addresses change, and Cilium matches no node by its address.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shardplane-egress-management-api
spec:
  podSelector:
    matchExpressions: [{key: shardplane.io/egress, operator: In, values: [management-api, store]}]
  policyTypes: [Egress]
  egress:
  - ports: {{ .ManagementPorts }}
