apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: record
  name: shardplane-record
  namespace: demo
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: record-copy
  name: shardplane-record-copy
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: service-account-key
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: cluster-signer
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: root-ca
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: front-proxy-signer
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-signer
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-metrics-signer
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-server-signer
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-peer-signer
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-events-server-signer
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-events-peer-signer
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-leases-server-signer
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-leases-peer-signer
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-apiserver-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: front-proxy-client-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kubelet-client-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: super-admin-kubeconfig
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: admin-kubeconfig
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-controller-manager-kubeconfig
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-scheduler-kubeconfig
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-controllers-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-metrics-client-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-client-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-root-client-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-metrics-client-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-server-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-peer-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-events-server-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-events-peer-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-leases-server-tls
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-leases-peer-tls
  namespace: demo
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-trust
  namespace: demo
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-trust
  namespace: demo
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-events-trust
  namespace: demo
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-leases-trust
  namespace: demo
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-ca
  namespace: demo
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-metrics-ca
  namespace: demo
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: etcd-ca-1
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: encryption-keys
  namespace: demo
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-apiserver-config
  namespace: demo
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: egress
    shardplane.io/plane: demo
  name: shardplane-egress-apiserver
  namespace: demo
spec:
  egress:
  - to:
    - ipBlock:
        cidr: 0.0.0.0/0
        except:
        - 10.0.0.0/8
        - 100.64.0.0/10
        - 127.0.0.0/8
        - 168.63.129.16/32
        - 169.254.0.0/16
        - 172.16.0.0/12
        - 192.0.0.0/24
        - 192.168.0.0/16
        - 198.18.0.0/15
        - 224.0.0.0/3
    - ipBlock:
        cidr: 2000::/3
  podSelector:
    matchLabels:
      shardplane.io/egress: apiserver
  policyTypes:
  - Egress
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: egress
    shardplane.io/plane: demo
  name: shardplane-egress
  namespace: demo
spec:
  egress:
  - to:
    - podSelector:
        matchLabels:
          shardplane.io/plane: demo
    - podSelector:
        matchExpressions:
        - key: app
          operator: In
          values:
          - kube-apiserver
          - konnectivity-server
          - shardplane-restore
          - shardplane-mover
          - etcd
          - etcd-events
          - etcd-leases
  - ports:
    - port: 53
      protocol: UDP
  - ports:
    - port: 53
      protocol: UDP
    - port: 53
      protocol: TCP
    - port: 1053
      protocol: UDP
    - port: 1053
      protocol: TCP
    - port: 5353
      protocol: UDP
    - port: 5353
      protocol: TCP
    - port: 8053
      protocol: UDP
    - port: 8053
      protocol: TCP
    to:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - kube-system
          - openshift-dns
  podSelector:
    matchExpressions:
    - key: shardplane.io/egress
      operator: Exists
  policyTypes:
  - Egress
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: egress
    shardplane.io/plane: demo
  name: shardplane-egress-management-api
  namespace: demo
spec:
  egress:
  - ports:
    - port: 443
      protocol: TCP
    - port: 6443
      protocol: TCP
  podSelector:
    matchExpressions:
    - key: shardplane.io/egress
      operator: In
      values:
      - management-api
      - store
  policyTypes:
  - Egress
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd
    shardplane.io/plane: demo
  name: etcd-defrag-controller-leader-elect
  namespace: demo
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd
    shardplane.io/plane: demo
  name: etcd
  namespace: demo
spec:
  ingress:
  - from:
    - podSelector:
        matchLabels:
          app: etcd
    ports:
    - port: 2379
      protocol: TCP
    - port: 2380
      protocol: TCP
    - port: 9980
      protocol: TCP
    - port: 9981
      protocol: TCP
  - from:
    - podSelector:
        matchLabels:
          app: kube-apiserver
    - podSelector:
        matchLabels:
          app: shardplane-mover
    - podSelector:
        matchLabels:
          app: shardplane-backup
    ports:
    - port: 2379
      protocol: TCP
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: shardplane-system
      podSelector:
        matchLabels:
          app: control-plane-operator
    ports:
    - port: 2379
      protocol: TCP
    - port: 9980
      protocol: TCP
    - port: 9981
      protocol: TCP
  - from:
    - namespaceSelector:
        matchLabels:
          shardplane.io/scraper: "true"
    ports:
    - port: 2381
      protocol: TCP
  podSelector:
    matchLabels:
      app: etcd
  policyTypes:
  - Ingress
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd
    shardplane.io/plane: demo
  name: etcd
  namespace: demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd
    shardplane.io/plane: demo
  name: etcd
  namespace: demo
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - etcd-defrag-controller-leader-elect
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resourceNames:
  - shardplane-record
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - etcd-0
  - etcd-1
  - etcd-2
  resources:
  - pods
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd
    shardplane.io/plane: demo
  name: etcd
  namespace: demo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: etcd
subjects:
- kind: ServiceAccount
  name: etcd
  namespace: demo
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd
    shardplane.io/plane: demo
  name: etcd
  namespace: demo
spec:
  endpoints:
  - port: metrics
    relabelings:
    - action: replace
      replacement: hosted-shard-default
      targetLabel: job
    - action: replace
      replacement: shardplane-system
      targetLabel: operator
    - action: replace
      replacement: demo
      targetLabel: plane
    - action: replace
      replacement: default
      targetLabel: shard
    scheme: https
    tlsConfig:
      ca:
        configMap:
          key: ca.crt
          name: etcd-ca
      cert:
        secret:
          key: etcd-client.crt
          name: etcd-metrics-client-tls
      keySecret:
        key: etcd-client.key
        name: etcd-metrics-client-tls
      serverName: etcd-client
  selector:
    matchLabels:
      app: etcd
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app: etcd
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd
    shardplane.io/plane: demo
    shardplane.io/shard: default
  name: etcd-client
  namespace: demo
spec:
  ports:
  - name: etcd-client
    port: 2379
  - name: metrics
    port: 2381
  selector:
    app: etcd
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd
    shardplane.io/plane: demo
    shardplane.io/shard: default
    shardplane.io/storage-id: etcd
  name: etcd-discovery
  namespace: demo
spec:
  clusterIP: None
  ports:
  - name: peer
    port: 2380
  - name: etcd-client
    port: 2379
  publishNotReadyAddresses: true
  selector:
    app: etcd
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-events
    shardplane.io/plane: demo
  name: etcd-defrag-events-leader-elect
  namespace: demo
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-events
    shardplane.io/plane: demo
  name: etcd-events
  namespace: demo
spec:
  ingress:
  - from:
    - podSelector:
        matchLabels:
          app: etcd-events
    ports:
    - port: 2379
      protocol: TCP
    - port: 2380
      protocol: TCP
    - port: 9980
      protocol: TCP
    - port: 9981
      protocol: TCP
  - from:
    - podSelector:
        matchLabels:
          app: kube-apiserver
    - podSelector:
        matchLabels:
          app: shardplane-mover
    - podSelector:
        matchLabels:
          app: shardplane-backup
    ports:
    - port: 2379
      protocol: TCP
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: shardplane-system
      podSelector:
        matchLabels:
          app: control-plane-operator
    ports:
    - port: 2379
      protocol: TCP
    - port: 9980
      protocol: TCP
    - port: 9981
      protocol: TCP
  - from:
    - namespaceSelector:
        matchLabels:
          shardplane.io/scraper: "true"
    ports:
    - port: 2381
      protocol: TCP
  podSelector:
    matchLabels:
      app: etcd-events
  policyTypes:
  - Ingress
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-events
    shardplane.io/plane: demo
  name: etcd-events
  namespace: demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-events
    shardplane.io/plane: demo
  name: etcd-events
  namespace: demo
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - etcd-defrag-events-leader-elect
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resourceNames:
  - shardplane-record
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - etcd-events-0
  - etcd-events-1
  - etcd-events-2
  resources:
  - pods
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-events
    shardplane.io/plane: demo
  name: etcd-events
  namespace: demo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: etcd-events
subjects:
- kind: ServiceAccount
  name: etcd-events
  namespace: demo
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-events
    shardplane.io/plane: demo
  name: etcd-events
  namespace: demo
spec:
  endpoints:
  - port: metrics
    relabelings:
    - action: replace
      replacement: hosted-shard-events
      targetLabel: job
    - action: replace
      replacement: shardplane-system
      targetLabel: operator
    - action: replace
      replacement: demo
      targetLabel: plane
    - action: replace
      replacement: events
      targetLabel: shard
    scheme: https
    tlsConfig:
      ca:
        configMap:
          key: ca.crt
          name: etcd-ca
      cert:
        secret:
          key: etcd-client.crt
          name: etcd-metrics-client-tls
      keySecret:
        key: etcd-client.key
        name: etcd-metrics-client-tls
      serverName: etcd-client-events
  selector:
    matchLabels:
      app: etcd-events
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app: etcd-events
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-events
    shardplane.io/plane: demo
    shardplane.io/shard: events
  name: etcd-client-events
  namespace: demo
spec:
  ports:
  - name: etcd-client
    port: 2379
  - name: metrics
    port: 2381
  selector:
    app: etcd-events
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-events
    shardplane.io/plane: demo
    shardplane.io/shard: events
    shardplane.io/storage-id: etcd-events
  name: etcd-discovery-events
  namespace: demo
spec:
  clusterIP: None
  ports:
  - name: peer
    port: 2380
  - name: etcd-client
    port: 2379
  publishNotReadyAddresses: true
  selector:
    app: etcd-events
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-leases
    shardplane.io/plane: demo
  name: etcd-defrag-leases-leader-elect
  namespace: demo
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-leases
    shardplane.io/plane: demo
  name: etcd-leases
  namespace: demo
spec:
  ingress:
  - from:
    - podSelector:
        matchLabels:
          app: etcd-leases
    ports:
    - port: 2379
      protocol: TCP
    - port: 2380
      protocol: TCP
    - port: 9980
      protocol: TCP
    - port: 9981
      protocol: TCP
  - from:
    - podSelector:
        matchLabels:
          app: kube-apiserver
    - podSelector:
        matchLabels:
          app: shardplane-mover
    - podSelector:
        matchLabels:
          app: shardplane-backup
    ports:
    - port: 2379
      protocol: TCP
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: shardplane-system
      podSelector:
        matchLabels:
          app: control-plane-operator
    ports:
    - port: 2379
      protocol: TCP
    - port: 9980
      protocol: TCP
    - port: 9981
      protocol: TCP
  - from:
    - namespaceSelector:
        matchLabels:
          shardplane.io/scraper: "true"
    ports:
    - port: 2381
      protocol: TCP
  podSelector:
    matchLabels:
      app: etcd-leases
  policyTypes:
  - Ingress
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-leases
    shardplane.io/plane: demo
  name: etcd-leases
  namespace: demo
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: etcd-leases
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-leases
    shardplane.io/plane: demo
  name: etcd-leases
  namespace: demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-leases
    shardplane.io/plane: demo
  name: etcd-leases
  namespace: demo
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - etcd-defrag-leases-leader-elect
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resourceNames:
  - shardplane-record
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - etcd-leases-0
  - etcd-leases-1
  - etcd-leases-2
  resources:
  - pods
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-leases
    shardplane.io/plane: demo
  name: etcd-leases
  namespace: demo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: etcd-leases
subjects:
- kind: ServiceAccount
  name: etcd-leases
  namespace: demo
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-leases
    shardplane.io/plane: demo
  name: etcd-leases
  namespace: demo
spec:
  endpoints:
  - port: metrics
    relabelings:
    - action: replace
      replacement: hosted-shard-leases
      targetLabel: job
    - action: replace
      replacement: shardplane-system
      targetLabel: operator
    - action: replace
      replacement: demo
      targetLabel: plane
    - action: replace
      replacement: leases
      targetLabel: shard
    scheme: https
    tlsConfig:
      ca:
        configMap:
          key: ca.crt
          name: etcd-ca
      cert:
        secret:
          key: etcd-client.crt
          name: etcd-metrics-client-tls
      keySecret:
        key: etcd-client.key
        name: etcd-metrics-client-tls
      serverName: etcd-client-leases
  selector:
    matchLabels:
      app: etcd-leases
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app: etcd-leases
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-leases
    shardplane.io/plane: demo
    shardplane.io/shard: leases
  name: etcd-client-leases
  namespace: demo
spec:
  ports:
  - name: etcd-client
    port: 2379
  - name: metrics
    port: 2381
  selector:
    app: etcd-leases
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-leases
    shardplane.io/plane: demo
    shardplane.io/shard: leases
    shardplane.io/storage-id: etcd-leases
  name: etcd-discovery-leases
  namespace: demo
spec:
  clusterIP: None
  ports:
  - name: peer
    port: 2380
  - name: etcd-client
    port: 2379
  publishNotReadyAddresses: true
  selector:
    app: etcd-leases
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-apiserver
    shardplane.io/plane: demo
  name: kube-apiserver
  namespace: demo
spec:
  ingress:
  - ports:
    - port: 6443
      protocol: TCP
  podSelector:
    matchLabels:
      app: kube-apiserver
  policyTypes:
  - Ingress
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app: kube-apiserver
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-apiserver
    shardplane.io/plane: demo
  name: kube-apiserver
  namespace: demo
spec:
  ports:
  - name: https
    port: 6443
  selector:
    app: kube-apiserver
    shardplane.io/layout: "1"
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-controller-manager
    shardplane.io/plane: demo
  name: kube-controller-manager
  namespace: demo
spec:
  ingress:
  - from:
    - namespaceSelector:
        matchLabels:
          shardplane.io/scraper: "true"
    ports:
    - port: 10257
      protocol: TCP
  podSelector:
    matchLabels:
      app: kube-controller-manager
  policyTypes:
  - Ingress
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app: kube-controller-manager
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-controller-manager
    shardplane.io/plane: demo
  name: kube-controller-manager
  namespace: demo
spec:
  clusterIP: None
  ports:
  - name: https
    port: 10257
  selector:
    app: kube-controller-manager
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-scheduler
    shardplane.io/plane: demo
  name: kube-scheduler
  namespace: demo
spec:
  ingress:
  - from:
    - namespaceSelector:
        matchLabels:
          shardplane.io/scraper: "true"
    ports:
    - port: 10259
      protocol: TCP
  podSelector:
    matchLabels:
      app: kube-scheduler
  policyTypes:
  - Ingress
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app: kube-scheduler
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-scheduler
    shardplane.io/plane: demo
  name: kube-scheduler
  namespace: demo
spec:
  clusterIP: None
  ports:
  - name: https
    port: 10259
  selector:
    app: kube-scheduler
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: monitoring
    shardplane.io/plane: demo
  name: recording-rules
  namespace: demo
spec:
  groups:
  - name: shardplane.rules
    rules:
    - expr: sum by (namespace, plane, shard, instance) (etcd_mvcc_db_total_size_in_bytes{namespace="demo",plane="demo"})
      record: instance:etcd_mvcc_db_total_size_in_bytes:sum
    - expr: sum by (namespace, plane, shard, instance) (etcd_mvcc_db_total_size_in_use_in_bytes{namespace="demo",plane="demo"})
      record: instance:etcd_mvcc_db_total_size_in_use_in_bytes:sum
    - expr: histogram_quantile(0.99, sum by (namespace, plane, shard, instance, le) (rate(etcd_disk_wal_fsync_duration_seconds_bucket{namespace="demo",plane="demo"}[5m])))
      labels:
        quantile: "0.99"
      record: instance:etcd_disk_wal_fsync_duration_seconds:histogram_quantile
    - expr: histogram_quantile(0.99, sum by (namespace, plane, shard, instance, le) (rate(etcd_disk_backend_commit_duration_seconds_bucket{namespace="demo",plane="demo"}[5m])))
      labels:
        quantile: "0.99"
      record: instance:etcd_disk_backend_commit_duration_seconds:histogram_quantile
    - expr: histogram_quantile(0.99, sum by (namespace, plane, shard, instance, le) (rate(etcd_network_peer_round_trip_time_seconds_bucket{namespace="demo",plane="demo"}[5m])))
      labels:
        quantile: "0.99"
      record: instance:etcd_network_peer_round_trip_time_seconds:histogram_quantile
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: monitoring
    shardplane.io/plane: demo
  name: kube-servers
  namespace: demo
spec:
  endpoints:
  - metricRelabelings:
    - action: replace
      regex: apiserver_request_duration_seconds_bucket
      replacement: "yes"
      sourceLabels:
      - __name__
      targetLabel: __tmp_wanted
    - action: drop
      regex: .*_bucket;
      sourceLabels:
      - __name__
      - __tmp_wanted
    - action: labeldrop
      regex: __tmp_wanted
    port: https
    relabelings:
    - action: keep
      regex: kube-apiserver
      sourceLabels:
      - __meta_kubernetes_service_name
    - action: replace
      replacement: hosted-kube-apiserver
      targetLabel: job
    - action: replace
      replacement: shardplane-system
      targetLabel: operator
    - action: replace
      replacement: demo
      targetLabel: plane
    scheme: https
    tlsConfig:
      ca:
        configMap:
          key: ca.crt
          name: kube-trust
      cert:
        secret:
          key: tls.crt
          name: kube-metrics-client-tls
      keySecret:
        key: tls.key
        name: kube-metrics-client-tls
      serverName: kube-apiserver
  - metricRelabelings:
    - action: replace
      regex: apiserver_request_duration_seconds_bucket
      replacement: "yes"
      sourceLabels:
      - __name__
      targetLabel: __tmp_wanted
    - action: drop
      regex: .*_bucket;
      sourceLabels:
      - __name__
      - __tmp_wanted
    - action: labeldrop
      regex: __tmp_wanted
    port: https
    relabelings:
    - action: keep
      regex: kube-controller-manager
      sourceLabels:
      - __meta_kubernetes_service_name
    - action: replace
      replacement: hosted-kube-controller-manager
      targetLabel: job
    - action: replace
      replacement: shardplane-system
      targetLabel: operator
    - action: replace
      replacement: demo
      targetLabel: plane
    scheme: https
    tlsConfig:
      ca:
        configMap:
          key: ca.crt
          name: kube-trust
      cert:
        secret:
          key: tls.crt
          name: kube-metrics-client-tls
      keySecret:
        key: tls.key
        name: kube-metrics-client-tls
      serverName: kube-controller-manager
  - metricRelabelings:
    - action: replace
      regex: apiserver_request_duration_seconds_bucket
      replacement: "yes"
      sourceLabels:
      - __name__
      targetLabel: __tmp_wanted
    - action: drop
      regex: .*_bucket;
      sourceLabels:
      - __name__
      - __tmp_wanted
    - action: labeldrop
      regex: __tmp_wanted
    port: https
    relabelings:
    - action: keep
      regex: kube-scheduler
      sourceLabels:
      - __meta_kubernetes_service_name
    - action: replace
      replacement: hosted-kube-scheduler
      targetLabel: job
    - action: replace
      replacement: shardplane-system
      targetLabel: operator
    - action: replace
      replacement: demo
      targetLabel: plane
    scheme: https
    tlsConfig:
      ca:
        configMap:
          key: ca.crt
          name: kube-trust
      cert:
        secret:
          key: tls.crt
          name: kube-metrics-client-tls
      keySecret:
        key: tls.key
        name: kube-metrics-client-tls
      serverName: kube-scheduler
  selector:
    matchExpressions:
    - key: app
      operator: In
      values:
      - kube-apiserver
      - kube-controller-manager
      - kube-scheduler
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels:
    app: etcd
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd
    shardplane.io/plane: demo
    shardplane.io/shard: default
    shardplane.io/storage-id: etcd
  name: etcd
  namespace: demo
spec:
  podManagementPolicy: Parallel
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: etcd
  serviceName: etcd-discovery
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: etcd
        shardplane.io/config-hash: 6281e5c4c20420a2b8ef6d08a725590b
        shardplane.io/etcd-version: v3.6.17
        shardplane.io/quota-bytes: "4026531840"
        shardplane.io/service-name: etcd-discovery
        shardplane.io/template-hash: 165786bff68b403b
      labels:
        app: etcd
        app.kubernetes.io/managed-by: shardplane
        shardplane.io/egress: management-api
        shardplane.io/plane: demo
        shardplane.io/shard: default
        shardplane.io/storage-id: etcd
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app: etcd
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
      - command:
        - etcd
        - --config-file=/var/lib/etcd.yaml
        image: registry.k8s.io/etcd:v3.6.17
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          failureThreshold: 36
          httpGet:
            path: /livez
            port: 9980
          periodSeconds: 10
          timeoutSeconds: 10
        name: etcd
        ports:
        - containerPort: 2379
          name: client
        - containerPort: 2380
          name: peer
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: 9980
          periodSeconds: 3
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 900
          httpGet:
            path: /livez
            port: 9980
          periodSeconds: 2
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib
          name: data
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      - args:
        - --shard=default
        - --tls-min-version=TLS1.2
        - --cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
        - --leader-election-id=etcd-defrag-controller-leader-elect
        - --interval=10m0s
        - --min-bytes=104857600
        - --min-free-percent=45
        command:
        - etcd-defrag
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: MY_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        image: ghcr.io/shardplane/shardplane:dev
        name: etcd-defrag
        ports:
        - containerPort: 2381
          name: metrics
        - containerPort: 9980
          name: healthz
        - containerPort: 9981
          name: drain
        resources:
          requests:
            cpu: 10m
            memory: 50Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib
          name: data
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      enableServiceLinks: false
      initContainers:
      - args:
        - --shard=default
        - --tls-min-version=TLS1.2
        - --cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
        - --quota-bytes=4026531840
        command:
        - control-plane-operator
        - prepare-member
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: MY_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        image: ghcr.io/shardplane/shardplane:dev
        name: prepare-member
        resources:
          requests:
            cpu: 10m
            memory: 50Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib
          name: data
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      priorityClassName: shardplane-etcd
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: etcd
      shareProcessNamespace: true
      topologySpreadConstraints:
      - labelSelector:
          matchExpressions:
          - key: shardplane.io/may-share
            operator: DoesNotExist
          matchLabels:
            app: etcd
        maxSkew: 1
        nodeTaintsPolicy: Honor
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchExpressions:
          - key: shardplane.io/may-share
            operator: NotIn
            values:
            - node
          matchLabels:
            app: etcd
        maxSkew: 1
        nodeTaintsPolicy: Honor
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
      volumes:
      - name: pki
        projected:
          defaultMode: 288
          sources:
          - secret:
              items:
              - key: server.crt
                path: etcd-server-tls/server.crt
              - key: server.key
                path: etcd-server-tls/server.key
              name: etcd-server-tls
          - secret:
              items:
              - key: peer.crt
                path: etcd-peer-tls/peer.crt
              - key: peer.key
                path: etcd-peer-tls/peer.key
              name: etcd-peer-tls
          - configMap:
              items:
              - key: server-ca.crt
                path: etcd-trust/server-ca.crt
              - key: peer-ca.crt
                path: etcd-trust/peer-ca.crt
              - key: client-ca.crt
                path: etcd-trust/client-ca.crt
              name: etcd-trust
          - secret:
              items:
              - key: etcd-client.crt
                path: etcd-root-client-tls/etcd-client.crt
              - key: etcd-client.key
                path: etcd-root-client-tls/etcd-client.key
              name: etcd-root-client-tls
          - configMap:
              items:
              - key: ca.crt
                path: etcd-metrics-ca/ca.crt
              name: etcd-metrics-ca
          - configMap:
              items:
              - key: ca.crt
                path: etcd-ca/ca.crt
              name: etcd-ca
  updateStrategy:
    type: OnDelete
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      labels:
        app.kubernetes.io/managed-by: shardplane
        shardplane.io/plane: demo
        shardplane.io/shard: default
        shardplane.io/storage-id: etcd
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 8Gi
      volumeMode: Filesystem
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels:
    app: etcd-events
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-events
    shardplane.io/plane: demo
    shardplane.io/shard: events
    shardplane.io/storage-id: etcd-events
  name: etcd-events
  namespace: demo
spec:
  podManagementPolicy: Parallel
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: etcd-events
  serviceName: etcd-discovery-events
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: etcd
        shardplane.io/config-hash: 188ebcf79b77e1450f1dd60a377ccb38
        shardplane.io/etcd-version: v3.6.17
        shardplane.io/quota-bytes: "268435456"
        shardplane.io/service-name: etcd-discovery-events
        shardplane.io/template-hash: 8860fd49518b004c
      labels:
        app: etcd-events
        app.kubernetes.io/managed-by: shardplane
        shardplane.io/egress: management-api
        shardplane.io/plane: demo
        shardplane.io/shard: events
        shardplane.io/storage-id: etcd-events
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app: etcd-events
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
      - command:
        - etcd
        - --config-file=/var/lib/etcd.yaml
        image: registry.k8s.io/etcd:v3.6.17
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          failureThreshold: 36
          httpGet:
            path: /livez
            port: 9980
          periodSeconds: 10
          timeoutSeconds: 10
        name: etcd
        ports:
        - containerPort: 2379
          name: client
        - containerPort: 2380
          name: peer
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: 9980
          periodSeconds: 3
          timeoutSeconds: 5
        resources:
          limits:
            memory: 1536Mi
          requests:
            cpu: 100m
            memory: 1280Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 900
          httpGet:
            path: /livez
            port: 9980
          periodSeconds: 2
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib
          name: data
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      - args:
        - --shard=events
        - --tls-min-version=TLS1.2
        - --cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
        - --leader-election-id=etcd-defrag-events-leader-elect
        - --interval=10m0s
        - --min-bytes=104857600
        - --min-free-percent=45
        command:
        - etcd-defrag
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: MY_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        image: ghcr.io/shardplane/shardplane:dev
        name: etcd-defrag
        ports:
        - containerPort: 2381
          name: metrics
        - containerPort: 9980
          name: healthz
        - containerPort: 9981
          name: drain
        resources:
          requests:
            cpu: 10m
            memory: 50Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib
          name: data
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      enableServiceLinks: false
      initContainers:
      - args:
        - --shard=events
        - --tls-min-version=TLS1.2
        - --cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
        - --quota-bytes=268435456
        command:
        - control-plane-operator
        - prepare-member
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: MY_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        image: ghcr.io/shardplane/shardplane:dev
        name: prepare-member
        resources:
          requests:
            cpu: 10m
            memory: 50Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib
          name: data
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      priorityClassName: shardplane-etcd
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: etcd-events
      shareProcessNamespace: true
      topologySpreadConstraints:
      - labelSelector:
          matchExpressions:
          - key: shardplane.io/may-share
            operator: DoesNotExist
          matchLabels:
            app: etcd-events
        maxSkew: 1
        nodeTaintsPolicy: Honor
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchExpressions:
          - key: shardplane.io/may-share
            operator: NotIn
            values:
            - node
          matchLabels:
            app: etcd-events
        maxSkew: 1
        nodeTaintsPolicy: Honor
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
      volumes:
      - name: pki
        projected:
          defaultMode: 288
          sources:
          - secret:
              items:
              - key: server.crt
                path: etcd-events-server-tls/server.crt
              - key: server.key
                path: etcd-events-server-tls/server.key
              name: etcd-events-server-tls
          - secret:
              items:
              - key: peer.crt
                path: etcd-events-peer-tls/peer.crt
              - key: peer.key
                path: etcd-events-peer-tls/peer.key
              name: etcd-events-peer-tls
          - configMap:
              items:
              - key: server-ca.crt
                path: etcd-events-trust/server-ca.crt
              - key: peer-ca.crt
                path: etcd-events-trust/peer-ca.crt
              - key: client-ca.crt
                path: etcd-events-trust/client-ca.crt
              name: etcd-events-trust
          - secret:
              items:
              - key: etcd-client.crt
                path: etcd-root-client-tls/etcd-client.crt
              - key: etcd-client.key
                path: etcd-root-client-tls/etcd-client.key
              name: etcd-root-client-tls
          - configMap:
              items:
              - key: ca.crt
                path: etcd-metrics-ca/ca.crt
              name: etcd-metrics-ca
          - configMap:
              items:
              - key: ca.crt
                path: etcd-ca/ca.crt
              name: etcd-ca
      - emptyDir:
          medium: Memory
          sizeLimit: 1Gi
        name: data
  updateStrategy:
    type: OnDelete
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels:
    app: etcd-leases
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: etcd-leases
    shardplane.io/plane: demo
    shardplane.io/shard: leases
    shardplane.io/storage-id: etcd-leases
  name: etcd-leases
  namespace: demo
spec:
  podManagementPolicy: Parallel
  replicas: 3
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: etcd-leases
  serviceName: etcd-discovery-leases
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: etcd
        shardplane.io/config-hash: 631c0189006c9af022dfc4c3e210e3ad
        shardplane.io/etcd-version: v3.6.17
        shardplane.io/quota-bytes: "536870912"
        shardplane.io/service-name: etcd-discovery-leases
        shardplane.io/template-hash: ae2a34ab1d1ef78d
      labels:
        app: etcd-leases
        app.kubernetes.io/managed-by: shardplane
        shardplane.io/egress: management-api
        shardplane.io/plane: demo
        shardplane.io/shard: leases
        shardplane.io/storage-id: etcd-leases
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app: etcd-leases
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
      - command:
        - etcd
        - --config-file=/var/lib/etcd.yaml
        image: registry.k8s.io/etcd:v3.6.17
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          failureThreshold: 36
          httpGet:
            path: /livez
            port: 9980
          periodSeconds: 10
          timeoutSeconds: 10
        name: etcd
        ports:
        - containerPort: 2379
          name: client
        - containerPort: 2380
          name: peer
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: 9980
          periodSeconds: 3
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 900
          httpGet:
            path: /livez
            port: 9980
          periodSeconds: 2
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib
          name: data
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      - args:
        - --shard=leases
        - --tls-min-version=TLS1.2
        - --cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
        - --leader-election-id=etcd-defrag-leases-leader-elect
        - --interval=10m0s
        - --min-bytes=104857600
        - --min-free-percent=45
        command:
        - etcd-defrag
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: MY_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        image: ghcr.io/shardplane/shardplane:dev
        name: etcd-defrag
        ports:
        - containerPort: 2381
          name: metrics
        - containerPort: 9980
          name: healthz
        - containerPort: 9981
          name: drain
        resources:
          requests:
            cpu: 10m
            memory: 50Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib
          name: data
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      enableServiceLinks: false
      initContainers:
      - args:
        - --shard=leases
        - --tls-min-version=TLS1.2
        - --cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
        - --quota-bytes=536870912
        command:
        - control-plane-operator
        - prepare-member
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: MY_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        image: ghcr.io/shardplane/shardplane:dev
        name: prepare-member
        resources:
          requests:
            cpu: 10m
            memory: 50Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib
          name: data
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      priorityClassName: shardplane-etcd
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: etcd-leases
      shareProcessNamespace: true
      topologySpreadConstraints:
      - labelSelector:
          matchExpressions:
          - key: shardplane.io/may-share
            operator: DoesNotExist
          matchLabels:
            app: etcd-leases
        maxSkew: 1
        nodeTaintsPolicy: Honor
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchExpressions:
          - key: shardplane.io/may-share
            operator: NotIn
            values:
            - node
          matchLabels:
            app: etcd-leases
        maxSkew: 1
        nodeTaintsPolicy: Honor
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
      volumes:
      - name: pki
        projected:
          defaultMode: 288
          sources:
          - secret:
              items:
              - key: server.crt
                path: etcd-leases-server-tls/server.crt
              - key: server.key
                path: etcd-leases-server-tls/server.key
              name: etcd-leases-server-tls
          - secret:
              items:
              - key: peer.crt
                path: etcd-leases-peer-tls/peer.crt
              - key: peer.key
                path: etcd-leases-peer-tls/peer.key
              name: etcd-leases-peer-tls
          - configMap:
              items:
              - key: server-ca.crt
                path: etcd-leases-trust/server-ca.crt
              - key: peer-ca.crt
                path: etcd-leases-trust/peer-ca.crt
              - key: client-ca.crt
                path: etcd-leases-trust/client-ca.crt
              name: etcd-leases-trust
          - secret:
              items:
              - key: etcd-client.crt
                path: etcd-root-client-tls/etcd-client.crt
              - key: etcd-client.key
                path: etcd-root-client-tls/etcd-client.key
              name: etcd-root-client-tls
          - configMap:
              items:
              - key: ca.crt
                path: etcd-metrics-ca/ca.crt
              name: etcd-metrics-ca
          - configMap:
              items:
              - key: ca.crt
                path: etcd-ca/ca.crt
              name: etcd-ca
  updateStrategy:
    type: OnDelete
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      labels:
        app.kubernetes.io/managed-by: shardplane
        shardplane.io/plane: demo
        shardplane.io/shard: leases
        shardplane.io/storage-id: etcd-leases
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 8Gi
      volumeMode: Filesystem
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app: kube-apiserver
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-apiserver
    shardplane.io/layout: "1"
    shardplane.io/plane: demo
  name: kube-apiserver-1
  namespace: demo
spec:
  replicas: 1
  revisionHistoryLimit: 2
  selector:
    matchLabels:
      app: kube-apiserver
      shardplane.io/layout: "1"
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      annotations:
        shardplane.io/config-hash: 3d0737b56605f7d89b4031b49ae1d0a5
        shardplane.io/template-hash: 6d25b26ebfb9e121
        shardplane.io/version: v1.34.3
      labels:
        app: kube-apiserver
        app.kubernetes.io/managed-by: shardplane
        shardplane.io/egress: apiserver
        shardplane.io/layout: "1"
        shardplane.io/plane: demo
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --etcd-servers=https://etcd-client.demo.svc:2379
        - --etcd-prefix=/registry
        - --etcd-cafile=/etc/shardplane/pki/etcd-ca-1/ca.crt
        - --etcd-certfile=/etc/shardplane/pki/etcd-client-tls/etcd-client.crt
        - --etcd-keyfile=/etc/shardplane/pki/etcd-client-tls/etcd-client.key
        - --etcd-servers-overrides=/events#https://etcd-client-events.demo.svc:2379,coordination.k8s.io/leases#https://etcd-client-leases.demo.svc:2379
        - --lease-reuse-duration-seconds=3
        - --bind-address=0.0.0.0
        - --secure-port=6443
        - --profiling=false
        - --tls-min-version=VersionTLS12
        - --tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
        - --tls-cert-file=/etc/shardplane/pki/kube-apiserver-tls/tls.crt
        - --tls-private-key-file=/etc/shardplane/pki/kube-apiserver-tls/tls.key
        - --client-ca-file=/etc/shardplane/pki/kube-trust/ca.crt
        - --authorization-mode=Node,RBAC
        - --enable-admission-plugins=NodeRestriction
        - --allow-privileged=true
        - --service-cluster-ip-range=10.96.0.0/16
        - --service-account-issuer=https://kubernetes.default.svc
        - --service-account-jwks-uri=https://kubernetes.default.svc/openid/v1/jwks
        - --service-account-key-file=/etc/shardplane/pki/service-account-key/service-account.key
        - --service-account-signing-key-file=/etc/shardplane/pki/service-account-key/service-account.key
        - --proxy-client-cert-file=/etc/shardplane/pki/front-proxy-client-tls/tls.crt
        - --proxy-client-key-file=/etc/shardplane/pki/front-proxy-client-tls/tls.key
        - --requestheader-client-ca-file=/etc/shardplane/pki/kube-trust/front-proxy-ca.crt
        - --requestheader-allowed-names=front-proxy-client
        - --requestheader-username-headers=X-Remote-User
        - --requestheader-group-headers=X-Remote-Group
        - --requestheader-extra-headers-prefix=X-Remote-Extra-
        - --endpoint-reconciler-type=none
        - --shutdown-watch-termination-grace-period=5s
        - --enable-bootstrap-token-auth=true
        - --kubelet-client-certificate=/etc/shardplane/pki/kubelet-client-tls/tls.crt
        - --kubelet-client-key=/etc/shardplane/pki/kubelet-client-tls/tls.key
        - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
        - --encryption-provider-config=/etc/shardplane/pki/kube-apiserver-config/encryption.yaml
        command:
        - kube-apiserver
        - --advertise-address=$(POD_IP)
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        image: registry.k8s.io/kube-apiserver:v1.34.3
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          failureThreshold: 8
          httpGet:
            path: /livez?exclude=etcd&exclude=etcd-override-0&exclude=etcd-override-1
            port: https
            scheme: HTTPS
          periodSeconds: 10
          timeoutSeconds: 15
        name: kube-apiserver
        ports:
        - containerPort: 6443
          name: https
        readinessProbe:
          failureThreshold: 5
          httpGet:
            path: /readyz?exclude=etcd-override-0&exclude=etcd-override-readiness-0&exclude=etcd-override-1&exclude=etcd-override-readiness-1
            port: https
            scheme: HTTPS
          periodSeconds: 3
          timeoutSeconds: 10
        resources:
          requests:
            cpu: 200m
            memory: 512Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add:
            - NET_BIND_SERVICE
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 150
          httpGet:
            path: /livez?exclude=etcd&exclude=etcd-override-0&exclude=etcd-override-1
            port: https
            scheme: HTTPS
          periodSeconds: 2
          timeoutSeconds: 10
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      enableServiceLinks: false
      initContainers:
      - args:
        - --cacert=/etc/shardplane/pki/etcd-ca-1/ca.crt
        - --cert=/etc/shardplane/pki/etcd-client-tls/etcd-client.crt
        - --key=/etc/shardplane/pki/etcd-client-tls/etcd-client.key
        - --keyring=1
        - --shard={"name":"default","endpoints":["https://etcd-client.demo.svc:2379"],"identity":{"format":1,"plane":"CHOSEN-AT-CREATION","shard":"default","generation":1,"layout":1}}
        - --shard={"name":"events","endpoints":["https://etcd-client-events.demo.svc:2379"],"identity":{"format":1,"plane":"CHOSEN-AT-CREATION","shard":"events","generation":1,"kinds":["events"],"layout":1}}
        - --shard={"name":"leases","endpoints":["https://etcd-client-leases.demo.svc:2379"],"identity":{"format":1,"plane":"CHOSEN-AT-CREATION","shard":"leases","generation":1,"kinds":["leases.coordination.k8s.io"],"layout":1}}
        command:
        - control-plane-operator
        - wait-for-etcd
        image: ghcr.io/shardplane/shardplane:dev
        name: wait-for-etcd
        resources:
          requests:
            cpu: 10m
            memory: 50Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add:
            - NET_BIND_SERVICE
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      priorityClassName: shardplane-control-plane
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 75
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app: kube-apiserver
            shardplane.io/layout: "1"
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app: kube-apiserver
            shardplane.io/layout: "1"
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: pki
        projected:
          defaultMode: 288
          sources:
          - secret:
              items:
              - key: tls.crt
                path: kube-apiserver-tls/tls.crt
              - key: tls.key
                path: kube-apiserver-tls/tls.key
              name: kube-apiserver-tls
          - secret:
              items:
              - key: tls.crt
                path: front-proxy-client-tls/tls.crt
              - key: tls.key
                path: front-proxy-client-tls/tls.key
              name: front-proxy-client-tls
          - secret:
              items:
              - key: tls.crt
                path: kubelet-client-tls/tls.crt
              - key: tls.key
                path: kubelet-client-tls/tls.key
              name: kubelet-client-tls
          - configMap:
              items:
              - key: ca.crt
                path: kube-trust/ca.crt
              - key: front-proxy-ca.crt
                path: kube-trust/front-proxy-ca.crt
              name: kube-trust
          - secret:
              items:
              - key: service-account.key
                path: service-account-key/service-account.key
              name: service-account-key
          - secret:
              items:
              - key: encryption.yaml
                path: kube-apiserver-config/encryption.yaml
              - key: keyring-serial
                path: kube-apiserver-config/keyring-serial
              - key: egress.yaml
                path: kube-apiserver-config/egress.yaml
              - key: authentication.yaml
                path: kube-apiserver-config/authentication.yaml
              - key: audit-policy.yaml
                path: kube-apiserver-config/audit-policy.yaml
              - key: audit-webhook.yaml
                path: kube-apiserver-config/audit-webhook.yaml
              name: kube-apiserver-config
          - secret:
              items:
              - key: etcd-client.crt
                path: etcd-client-tls/etcd-client.crt
              - key: etcd-client.key
                path: etcd-client-tls/etcd-client.key
              name: etcd-client-tls
          - configMap:
              items:
              - key: ca.crt
                path: etcd-ca-1/ca.crt
              name: etcd-ca-1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app: kube-controller-manager
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-controller-manager
    shardplane.io/plane: demo
  name: kube-controller-manager
  namespace: demo
spec:
  replicas: 1
  revisionHistoryLimit: 2
  selector:
    matchLabels:
      app: kube-controller-manager
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      annotations:
        shardplane.io/config-hash: 96e617b60208b58b3c29e84c1e13165c
        shardplane.io/template-hash: afe697b4bc7628f5
        shardplane.io/version: v1.34.3
      labels:
        app: kube-controller-manager
        app.kubernetes.io/managed-by: shardplane
        shardplane.io/egress: plane
        shardplane.io/plane: demo
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --kubeconfig=/etc/shardplane/pki/kube-controller-manager-kubeconfig/kubeconfig
        - --authentication-kubeconfig=/etc/shardplane/pki/kube-controller-manager-kubeconfig/kubeconfig
        - --authorization-kubeconfig=/etc/shardplane/pki/kube-controller-manager-kubeconfig/kubeconfig
        - --leader-elect=true
        - --bind-address=0.0.0.0
        - --secure-port=10257
        - --profiling=false
        - --tls-min-version=VersionTLS12
        - --tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
        - --tls-cert-file=/etc/shardplane/pki/kube-controllers-tls/tls.crt
        - --tls-private-key-file=/etc/shardplane/pki/kube-controllers-tls/tls.key
        - --cluster-name=demo
        - --controllers=*,bootstrapsigner,tokencleaner
        - --use-service-account-credentials=true
        - --service-account-private-key-file=/etc/shardplane/pki/service-account-key/service-account.key
        - --root-ca-file=/etc/shardplane/pki/kube-controller-manager-kubeconfig/ca.crt
        - --cluster-signing-cert-file=/etc/shardplane/pki/cluster-signer/ca.crt
        - --cluster-signing-key-file=/etc/shardplane/pki/cluster-signer/ca.key
        - --service-cluster-ip-range=10.96.0.0/16
        - --flex-volume-plugin-dir=/etc/shardplane/pki/cluster-signer
        command:
        - kube-controller-manager
        image: registry.k8s.io/kube-controller-manager:v1.34.3
        livenessProbe:
          failureThreshold: 12
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 10
          timeoutSeconds: 15
        name: kube-controller-manager
        ports:
        - containerPort: 10257
          name: https
        readinessProbe:
          failureThreshold: 5
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 3
          timeoutSeconds: 10
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      enableServiceLinks: false
      priorityClassName: shardplane-control-plane
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app: kube-controller-manager
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app: kube-controller-manager
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: pki
        projected:
          defaultMode: 288
          sources:
          - secret:
              items:
              - key: tls.crt
                path: kube-controller-manager-kubeconfig/tls.crt
              - key: tls.key
                path: kube-controller-manager-kubeconfig/tls.key
              - key: ca.crt
                path: kube-controller-manager-kubeconfig/ca.crt
              - key: kubeconfig
                path: kube-controller-manager-kubeconfig/kubeconfig
              name: kube-controller-manager-kubeconfig
          - secret:
              items:
              - key: ca.crt
                path: cluster-signer/ca.crt
              - key: ca.key
                path: cluster-signer/ca.key
              name: cluster-signer
          - secret:
              items:
              - key: service-account.key
                path: service-account-key/service-account.key
              name: service-account-key
          - secret:
              items:
              - key: tls.crt
                path: kube-controllers-tls/tls.crt
              - key: tls.key
                path: kube-controllers-tls/tls.key
              name: kube-controllers-tls
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app: kube-scheduler
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-scheduler
    shardplane.io/plane: demo
  name: kube-scheduler
  namespace: demo
spec:
  replicas: 1
  revisionHistoryLimit: 2
  selector:
    matchLabels:
      app: kube-scheduler
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      annotations:
        shardplane.io/config-hash: 106269ee998351050fd3491503973b3d
        shardplane.io/template-hash: 8f7b8fbaf03551cc
        shardplane.io/version: v1.34.3
      labels:
        app: kube-scheduler
        app.kubernetes.io/managed-by: shardplane
        shardplane.io/egress: plane
        shardplane.io/plane: demo
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --kubeconfig=/etc/shardplane/pki/kube-scheduler-kubeconfig/kubeconfig
        - --authentication-kubeconfig=/etc/shardplane/pki/kube-scheduler-kubeconfig/kubeconfig
        - --authorization-kubeconfig=/etc/shardplane/pki/kube-scheduler-kubeconfig/kubeconfig
        - --leader-elect=true
        - --bind-address=0.0.0.0
        - --secure-port=10259
        - --profiling=false
        - --tls-min-version=VersionTLS12
        - --tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
        - --tls-cert-file=/etc/shardplane/pki/kube-controllers-tls/tls.crt
        - --tls-private-key-file=/etc/shardplane/pki/kube-controllers-tls/tls.key
        command:
        - kube-scheduler
        image: registry.k8s.io/kube-scheduler:v1.34.3
        livenessProbe:
          failureThreshold: 12
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 10
          timeoutSeconds: 15
        name: kube-scheduler
        ports:
        - containerPort: 10259
          name: https
        readinessProbe:
          failureThreshold: 5
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 3
          timeoutSeconds: 10
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/shardplane/pki
          name: pki
          readOnly: true
      enableServiceLinks: false
      priorityClassName: shardplane-control-plane
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app: kube-scheduler
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app: kube-scheduler
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: pki
        projected:
          defaultMode: 288
          sources:
          - secret:
              items:
              - key: tls.crt
                path: kube-scheduler-kubeconfig/tls.crt
              - key: tls.key
                path: kube-scheduler-kubeconfig/tls.key
              - key: ca.crt
                path: kube-scheduler-kubeconfig/ca.crt
              - key: kubeconfig
                path: kube-scheduler-kubeconfig/kubeconfig
              name: kube-scheduler-kubeconfig
          - secret:
              items:
              - key: tls.crt
                path: kube-controllers-tls/tls.crt
              - key: tls.key
                path: kube-controllers-tls/tls.key
              name: kube-controllers-tls
