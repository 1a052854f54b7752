apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  labels:
    examples.shardplane.io/auditlog: audit
    shardplane.io/component: store
  name: audit
  namespace: demo
spec:
  parentRefs:
  - name: public
  rules:
  - backendRefs:
    - group: ""
      kind: Service
      name: audit-rw
      port: 443
      weight: 1
    matches:
    - method: POST
      path:
        type: PathPrefix
        value: /v1/batches
  - backendRefs:
    - group: ""
      kind: Service
      name: audit
      port: 443
      weight: 1
    matches:
    - method: GET
      path:
        type: PathPrefix
        value: /v1/events
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  labels:
    examples.shardplane.io/auditlog: audit
    shardplane.io/component: store
  name: audit
  namespace: demo
spec:
  rules:
  - host: audit.example
    http:
      paths:
      - backend:
          service:
            name: audit-rw
            port:
              number: 443
        path: /v1/batches
        pathType: Prefix
      - backend:
          service:
            name: audit
            port:
              number: 443
        path: /v1/events
        pathType: Prefix
---
apiVersion: v1
data:
  ca.crt: eA==
  ca.key: eA==
  read-token: eA==
  tls.crt: eA==
  tls.key: eA==
  webhook.kubeconfig: eA==
  write-token: eA==
kind: Secret
metadata:
  labels:
    examples.shardplane.io/auditlog: audit
    shardplane.io/component: store
  name: audit
  namespace: demo
---
apiVersion: v1
kind: Service
metadata:
  labels:
    examples.shardplane.io/auditlog: audit
    shardplane.io/component: store
  name: audit
  namespace: demo
spec:
  ports:
  - appProtocol: https
    name: https
    port: 443
    targetPort: https
  selector:
    app: audit
---
apiVersion: v1
kind: Service
metadata:
  labels:
    examples.shardplane.io/auditlog: audit
    shardplane.io/component: store
    shardplane.io/storage-id: audit
  name: audit-headless
  namespace: demo
spec:
  clusterIP: None
  ports:
  - name: https
    port: 8443
    protocol: TCP
  publishNotReadyAddresses: true
  selector:
    app: audit
---
apiVersion: v1
kind: Service
metadata:
  labels:
    examples.shardplane.io/auditlog: audit
    shardplane.io/component: store
  name: audit-rw
  namespace: demo
spec:
  ports:
  - appProtocol: https
    name: https
    port: 443
    targetPort: https
  selector:
    app: audit
    statefulset.kubernetes.io/pod-name: audit-0
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels:
    examples.shardplane.io/auditlog: audit
    shardplane.io/component: store
    shardplane.io/storage-id: audit
  name: audit
  namespace: demo
spec:
  podManagementPolicy: Parallel
  replicas: 3
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: audit
  serviceName: audit-headless
  template:
    metadata:
      annotations:
        shardplane.io/config-hash: 65289a89bf40133353fecc0716641df8
        shardplane.io/service-name: audit-headless
      labels:
        app: audit
        examples.shardplane.io/auditlog: audit
        shardplane.io/storage-id: audit
    spec:
      automountServiceAccountToken: false
      containers:
      - command:
        - auditlog
        - store
        - --pod=$(POD)
        - --writer=https://audit-rw.demo.svc
        env:
        - name: POD
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        image: auditlog:1
        name: store
        resources:
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /data
          name: data
        - mountPath: /credentials
          name: follower
      - command:
        - auditlog
        - proxy
        image: auditlog:1
        name: proxy
        ports:
        - containerPort: 8443
          name: https
        readinessProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /credentials
          name: proxy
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
            app: audit
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: follower
        secret:
          items:
          - key: ca.crt
            path: ca.crt
          - key: read-token
            path: read-token
          secretName: audit
      - name: proxy
        secret:
          items:
          - key: tls.crt
            path: tls.crt
          - key: tls.key
            path: tls.key
          - key: read-token
            path: read-token
          - key: write-token
            path: write-token
          secretName: audit
  updateStrategy:
    rollingUpdate:
      partition: 2
    type: RollingUpdate
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      labels:
        examples.shardplane.io/auditlog: audit
        shardplane.io/storage-id: audit
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
