{{- if .Values.grafanaDashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lastcall.metadata" (list . "monitoring" "dashboard") | nindent 2 }}
    {{- with .Values.grafanaDashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with .Values.grafanaDashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  lastcall.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
  {{- if (.Values.workloadAlerts).enabled }}
  lastcall-workloads.json: |
    {{- .Files.Get "files/workload-dashboard.json" | nindent 4 }}
  {{- end }}
{{- end }}
