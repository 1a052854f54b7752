apiVersion: v1
kind: Service
metadata:
  labels:
    example.com/managed: "true"
    shardplane.io/component: db
    shardplane.io/storage-id: db
  name: db-headless
  namespace: demo
spec:
  clusterIP: None
  ports:
  - name: http
    port: 8080
    protocol: TCP
  publishNotReadyAddresses: true
  selector:
    app: db
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels:
    example.com/managed: "true"
    shardplane.io/component: db
    shardplane.io/storage-id: db
  name: db
  namespace: demo
spec:
  podManagementPolicy: OrderedReady
  replicas: 3
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: db
  serviceName: db-headless
  template:
    metadata:
      annotations:
        shardplane.io/service-name: db-headless
      labels:
        app: db
        example.com/managed: "true"
        shardplane.io/storage-id: db
    spec:
      containers:
      - image: v1
        name: main
        ports:
        - containerPort: 8080
          name: http
        - containerPort: 9090
        volumeMounts:
        - mountPath: /data
          name: data
  updateStrategy:
    rollingUpdate:
      partition: 0
    type: RollingUpdate
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      labels:
        example.com/managed: "true"
        shardplane.io/storage-id: db
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
      storageClassName: fast
