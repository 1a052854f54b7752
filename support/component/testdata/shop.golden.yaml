apiVersion: v1
data:
  config.yaml: |
    greeting: "hello: world"
kind: ConfigMap
metadata:
  labels:
    example.com/owner: owner
    shardplane.io/component: shop
  name: shop
  namespace: demo
---
apiVersion: v1
data:
  password: b3BlbiBzZXNhbWU=
kind: Secret
metadata:
  labels:
    example.com/owner: owner
    shardplane.io/component: shop
  name: shop
  namespace: demo
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    example.com/owner: owner
    shardplane.io/component: shop
  name: shop
  namespace: demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    example.com/owner: owner
    shardplane.io/component: shop
  name: shop
  namespace: demo
roleRef:
  apiGroup: ""
  kind: Role
  name: shop
subjects:
- kind: User
  name: shop-user
---
apiVersion: v1
kind: Service
metadata:
  labels:
    example.com/owner: owner
    shardplane.io/component: shop
  name: shop
  namespace: demo
spec:
  ports:
  - port: 53
  selector:
    app: shop
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    example.com/owner: owner
    shardplane.io/component: shop
  name: shop
  namespace: demo
spec:
  ingress:
  - from:
    - namespaceSelector: {}
    ports:
    - port: 53
  podSelector: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    example.com/owner: owner
    shardplane.io/component: shop
  name: shop
  namespace: demo
spec:
  replicas: 2
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      annotations:
        shardplane.io/config-hash: 323a273dd1769ee676b60d600fc1cbdf
      labels:
        app: shop
        example.com/owner: owner
    spec:
      containers:
      - args:
        - '--motto=a: b'
        - "no"
        env:
        - name: POD
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        image: shop:1
        name: main
        ports:
        - containerPort: 53
        - containerPort: 53
          protocol: UDP
        resources:
          requests:
            cpu: 100u
            memory: 1Gi
      volumes:
      - emptyDir: {}
        name: scratch
      - configMap:
          defaultMode: 416
          name: shop
        name: config
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels:
    example.com/owner: owner
    shardplane.io/component: shop
  name: shop-store
  namespace: demo
spec:
  selector:
    matchLabels:
      app: shop-store
  serviceName: shop-store
  template:
    metadata:
      labels:
        app: shop-store
        example.com/owner: owner
    spec:
      containers:
      - image: store:1
        name: main
  volumeClaimTemplates:
  - metadata:
      labels:
        example.com/owner: owner
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
