apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    examples.shardplane.io/auditlog: audit
    shardplane.io/component: store
  name: audit
  namespace: demo
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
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
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    examples.shardplane.io/auditlog: audit
    shardplane.io/component: store
  name: audit
  namespace: demo
spec:
  replicas: 1
  selector:
    matchLabels:
      app: audit
  strategy:
    type: Recreate
  template:
    metadata:
      annotations:
        shardplane.io/config-hash: 65289a89bf40133353fecc0716641df8
      labels:
        app: audit
        examples.shardplane.io/auditlog: audit
    spec:
      automountServiceAccountToken: false
      containers:
      - command:
        - auditlog
        - store
        - --pod=$(POD)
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
      - name: data
        persistentVolumeClaim:
          claimName: audit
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
