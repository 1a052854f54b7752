apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: record
  name: shardplane-record
  namespace: default
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: record-copy
  name: shardplane-record-copy
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: service-account-key
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: cluster-signer
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: root-ca
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: front-proxy-signer
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-apiserver-tls
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: front-proxy-client-tls
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kubelet-client-tls
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: super-admin-kubeconfig
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: admin-kubeconfig
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-controller-manager-kubeconfig
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-scheduler-kubeconfig
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-controllers-tls
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-metrics-client-tls
  namespace: default
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-trust
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: encryption-keys
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: credentials
  name: kube-apiserver-config
  namespace: default
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: egress
    shardplane.io/plane: unmanaged
  name: shardplane-egress-apiserver
  namespace: default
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
  - ports:
    - port: 2379
      protocol: TCP
    to:
    - ipBlock:
        cidr: 0.0.0.0/0
        except:
        - 169.254.0.0/16
        - 100.100.100.200/32
        - 168.63.129.16/32
        - 192.0.0.192/32
    - ipBlock:
        cidr: ::/0
        except:
        - fe80::/10
        - fd00:ec2::254/128
        - fd20:ce::254/128
    - namespaceSelector: {}
  - ports:
    - port: 2379
      protocol: TCP
    to:
    - ipBlock:
        cidr: 0.0.0.0/0
        except:
        - 169.254.0.0/16
        - 100.100.100.200/32
        - 168.63.129.16/32
        - 192.0.0.192/32
    - ipBlock:
        cidr: ::/0
        except:
        - fe80::/10
        - fd00:ec2::254/128
        - fd20:ce::254/128
    - namespaceSelector: {}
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
    shardplane.io/plane: unmanaged
  name: shardplane-egress
  namespace: default
spec:
  egress:
  - to:
    - podSelector:
        matchLabels:
          shardplane.io/plane: unmanaged
    - podSelector:
        matchExpressions:
        - key: app
          operator: In
          values:
          - kube-apiserver
          - konnectivity-server
          - shardplane-restore
          - shardplane-mover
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
    shardplane.io/plane: unmanaged
  name: shardplane-egress-management-api
  namespace: default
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
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-apiserver
    shardplane.io/plane: unmanaged
  name: kube-apiserver
  namespace: default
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
    shardplane.io/plane: unmanaged
  name: kube-apiserver
  namespace: default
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
    shardplane.io/plane: unmanaged
  name: kube-controller-manager
  namespace: default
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
    shardplane.io/plane: unmanaged
  name: kube-controller-manager
  namespace: default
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
    shardplane.io/plane: unmanaged
  name: kube-scheduler
  namespace: default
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
    shardplane.io/plane: unmanaged
  name: kube-scheduler
  namespace: default
spec:
  clusterIP: None
  ports:
  - name: https
    port: 10259
  selector:
    app: kube-scheduler
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  labels:
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: monitoring
    shardplane.io/plane: unmanaged
  name: kube-servers
  namespace: default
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
      replacement: unmanaged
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
      replacement: unmanaged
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
      replacement: unmanaged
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
kind: Deployment
metadata:
  labels:
    app: kube-apiserver
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-apiserver
    shardplane.io/layout: "1"
    shardplane.io/plane: unmanaged
  name: kube-apiserver-1
  namespace: default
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
        shardplane.io/config-hash: a8cca624e46388e7d77865f865412f7b
        shardplane.io/template-hash: 624988bb9bab7b46
        shardplane.io/version: v1.34.3
      labels:
        app: kube-apiserver
        app.kubernetes.io/managed-by: shardplane
        shardplane.io/egress: apiserver
        shardplane.io/layout: "1"
        shardplane.io/plane: unmanaged
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --etcd-servers=https://etcd.example.com:2379
        - --etcd-prefix=/registry
        - --etcd-cafile=/etc/shardplane/pki/etcd-client/etcd-client-ca.crt
        - --etcd-certfile=/etc/shardplane/pki/etcd-client/etcd-client.crt
        - --etcd-keyfile=/etc/shardplane/pki/etcd-client/etcd-client.key
        - --etcd-servers-overrides=/events#https://etcd-events.example.com:2379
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
            path: /livez?exclude=etcd&exclude=etcd-override-0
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
            path: /readyz?exclude=etcd-override-0&exclude=etcd-override-readiness-0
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
            path: /livez?exclude=etcd&exclude=etcd-override-0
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
        - --cacert=/etc/shardplane/pki/etcd-client/etcd-client-ca.crt
        - --cert=/etc/shardplane/pki/etcd-client/etcd-client.crt
        - --key=/etc/shardplane/pki/etcd-client/etcd-client.key
        - --keyring=1
        - --shard={"name":"default","endpoints":["https://etcd.example.com:2379"]}
        - --shard={"name":"events","endpoints":["https://etcd-events.example.com:2379"]}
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
                path: etcd-client/etcd-client.crt
              - key: etcd-client.key
                path: etcd-client/etcd-client.key
              - key: etcd-client-ca.crt
                path: etcd-client/etcd-client-ca.crt
              name: etcd-client
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app: kube-controller-manager
    app.kubernetes.io/managed-by: shardplane
    shardplane.io/component: kube-controller-manager
    shardplane.io/plane: unmanaged
  name: kube-controller-manager
  namespace: default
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
        shardplane.io/template-hash: c65056d3bf16eb1a
        shardplane.io/version: v1.34.3
      labels:
        app: kube-controller-manager
        app.kubernetes.io/managed-by: shardplane
        shardplane.io/egress: plane
        shardplane.io/plane: unmanaged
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
        - --cluster-name=unmanaged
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
    shardplane.io/plane: unmanaged
  name: kube-scheduler
  namespace: default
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
        shardplane.io/plane: unmanaged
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
