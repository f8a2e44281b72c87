{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "lastcall.metadata" (list . "monitoring" "alerts") | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $groups := (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
  {{- if (.Values.workloadAlerts).enabled }}
    {{- $for := printf "for: %ss" (include "lastcall.seconds" (dig "for" "5m" .Values.workloadAlerts)) }}
    {{- $groups = concat $groups (.Files.Get "files/workload-alerts.yaml" | replace "for: 5m" $for | fromYaml).groups }}
  {{- end }}
  {{- dict "groups" $groups | toJson
    | replace `namespace=\"lastcall\"` (printf `namespace=\"%s\"` .Release.Namespace)
    | replace "lastcall-breaker" (printf "%s-breaker" (include "lastcall.fullname" .))
    | fromJson | toYaml | nindent 2 }}
{{- end }}
