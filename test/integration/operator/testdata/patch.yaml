# A strategic merge that uses all that a patch may. The test spoils one value at a time.
metadata:
  labels: {team: a}
  annotations: {example.com/note: a}
spec:
  schedulerName: other
  terminationGracePeriodSeconds: 90
  imagePullSecrets: [{name: pull}]
  nodeSelector: {disk: ssd}
  tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 5}]
  topologySpreadConstraints:
  - {topologyKey: rack, maxSkew: 1, minDomains: 2, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {team: a}}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [b]}, {key: c, operator: Gt, values: ["1"]}]}]
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}]
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: zone, namespaces: [a], namespaceSelector: {matchLabels: {a: b}}, labelSelector: {matchExpressions: [{key: a, operator: NotIn, values: [b]}]}}
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: {topologyKey: zone}}]
  initContainers:
  - name: proxy
    image: proxy:1
    restartPolicy: Always
    startupProbe: {grpc: {port: 7000, service: a}, successThreshold: 1}
    lifecycle: {preStop: {sleep: {seconds: 5}}, postStart: {httpGet: {port: 7000}}}
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  containers:
  - name: kube-scheduler
    imagePullPolicy: Always
    env: [{name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}}]
    volumeMounts: [{name: scratch, mountPath: /tmp}]
  - name: agent
    image: agent:1
    command: [agent]
    args: [--a]
    workingDir: /a
    terminationMessagePolicy: File
    ports: [{name: a, containerPort: 9100, protocol: TCP}, {containerPort: 9100, protocol: UDP}]
    resources: {requests: {cpu: 10m, memory: 8Mi}, limits: {cpu: "1", ephemeral-storage: 1Gi}}
    envFrom: [{prefix: A_, configMapRef: {name: a}}, {secretRef: {name: a, optional: true}}]
    env:
    - {name: A, value: a}
    - {name: B, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.labels['team']"}}}
    - {name: C, valueFrom: {configMapKeyRef: {name: a, key: a}}}
    - {name: D, valueFrom: {secretKeyRef: {name: a, key: a}}}
    livenessProbe: {httpGet: {port: a, path: /a, scheme: HTTPS, httpHeaders: [{name: A, value: a}]}, periodSeconds: 1, initialDelaySeconds: 1}
    readinessProbe: {tcpSocket: {port: 9100}, successThreshold: 2, failureThreshold: 1, timeoutSeconds: 1}
    startupProbe: {exec: {command: [a]}}
    volumeMounts: [{name: pki, mountPath: /pki, readOnly: true}, {name: config, mountPath: /config, subPath: a}]
    securityContext:
      allowPrivilegeEscalation: false
      privileged: false
      runAsNonRoot: true
      runAsUser: 1
      runAsGroup: 1
      seccompProfile: {type: RuntimeDefault}
      capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
  volumes:
  - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
  - {name: config, configMap: {name: a, defaultMode: 256, items: [{key: a, path: a, mode: 256}]}}
  - {name: secret, secret: {secretName: a, defaultMode: 256}}
  - {name: claim, persistentVolumeClaim: {claimName: a, readOnly: true}}
  - {name: driver, csi: {driver: a.example.com, fsType: a, volumeAttributes: {a: b}, nodePublishSecretRef: {name: a}}}
  - {name: own, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.labels}}, {path: b, resourceFieldRef: {containerName: agent, resource: limits.cpu, divisor: 1m}}]}}
  - name: all
    projected:
      defaultMode: 256
      sources:
      - secret: {name: a, items: [{key: a, path: a}]}
      - configMap: {name: a, items: [{key: b, path: b}]}
      - downwardAPI: {items: [{path: c, fieldRef: {fieldPath: metadata.name}}]}
      - serviceAccountToken: {path: d, audience: a, expirationSeconds: 600}
