{{- range .Classes}}
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {{.Name}}
  annotations:
    storageclass.kubernetes.io/is-default-class: "{{.Default}}"
provisioner: {{$.Provisioner}}
reclaimPolicy: Delete
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: {{.Expandable}}
---
{{- end}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dns
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: test-cluster:dns
rules:
- apiGroups: ["", discovery.k8s.io]
  resources: [endpoints, endpointslices, namespaces, services]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: test-cluster:dns
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: test-cluster:dns
subjects:
- kind: ServiceAccount
  name: dns
  namespace: kube-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: dns
  namespace: kube-system
data:
  # With no upstream, a resolver would wait on SERVFAIL for any other name.
  Corefile: |
    {{.Domain}} in-addr.arpa ip6.arpa {
        kubernetes
        errors
        ready :8181
    }
    . {
        template ANY ANY {
            rcode NXDOMAIN
        }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dns
  namespace: kube-system
spec:
  selector:
    matchLabels:
      k8s-app: kube-dns
  template:
    metadata:
      labels:
        k8s-app: kube-dns
    spec:
      nodeName: {{.DNSNode}} # The one node that cannot lose power.
      priorityClassName: system-cluster-critical
      serviceAccountName: dns
      containers:
      - name: coredns
        image: {{.DNSImage}}
        command: [coredns]
        workingDir: /config
        volumeMounts:
        - name: corefile
          mountPath: /config
        startupProbe:
          httpGet:
            port: 8181
            path: /ready
          periodSeconds: 1
          failureThreshold: 120
      volumes:
      - name: corefile
        configMap:
          name: dns
---
apiVersion: v1
kind: Service
metadata:
  name: kube-dns
  namespace: kube-system
spec:
  clusterIP: "{{.DNS}}"
  selector:
    k8s-app: kube-dns
  ports:
  - name: dns
    protocol: UDP
    port: 53
  - name: dns-tcp
    protocol: TCP
    port: 53
