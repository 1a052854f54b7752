{{ define "selector" }}{app: {{ .Name }}}{{ end }}
