apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name }}
spec:
  replicas: {{ .Replicas }}
  selector:
    matchLabels: {{ template "selector" . }}
  template:
    metadata:
      labels: {{ template "selector" . }}
    spec:
      nodeSelector: {{ .NodeSelector }}
      hostNetwork: false
      containers:
      - name: main
        image: shop:1
        args: {{ .Args }}
        env:
        - name: POD
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        ports:
        - containerPort: 53
        - {containerPort: 53, protocol: UDP}
        resources:
          requests: {cpu: 0.0001, memory: 1024Mi}
      volumes:
      - {name: scratch, emptyDir: {}}
      - name: config
        configMap: {name: {{ .Name }}, defaultMode: 0640}
