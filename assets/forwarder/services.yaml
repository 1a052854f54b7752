apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}
spec:
  selector: {app: {{ .Name }}}
  ports:
  - {name: https, port: {{ .Port }}}
{{- if .ProxyPort }}
---
# Apart from the other, which may be open to the world.
apiVersion: v1
kind: Service
metadata:
  name: {{ .ProxyService }}
spec:
  selector: {app: {{ .Name }}}
  ports:
  - {name: proxy, port: {{ .ProxyPort }}}
{{- end }}
