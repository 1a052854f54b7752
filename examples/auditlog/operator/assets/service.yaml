apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}
spec:
  selector: {app: {{ .Name }}}
  ports:
  - {name: https, port: 443, targetPort: https, appProtocol: https}
