{{/* What the webhook and the controller have in common. Each template takes (list $ COMPONENT). */}}

{{- define "lastcall.podMetadata" -}}
{{- $root := first . -}}
{{- $values := get $root.Values (last .) -}}
labels:
  {{- merge (include "lastcall.labels" . | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
annotations:
  # The configuration is read at start, so a change must replace the pods.
  checksum/config: {{ include "lastcall.config" $root | sha256sum | quote }}
  {{- with $values.podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "lastcall.podSpec" -}}
{{- $root := first . -}}
{{- $values := get $root.Values (last .) -}}
{{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") -}}
serviceAccountName: {{ include "lastcall.fullname" $root }}-{{ last . }}
enableServiceLinks: false
terminationGracePeriodSeconds: {{ int64 $values.terminationGracePeriodSeconds }}
securityContext:
  {{- mergeOverwrite $restricted ($values.podSecurityContext | default dict) | toYaml | nindent 2 }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ if kindIs "string" . }}{{ quote . }}{{ else }}{{ quote .name }}{{ end }}
  {{- end }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
topologySpreadConstraints:
  {{- if $values.topologySpreadConstraints }}
  {{- toYaml $values.topologySpreadConstraints | nindent 2 }}
  {{- else }}
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "lastcall.selectorLabels" . | nindent 8 }}
  {{- end }}
{{- end }}

{{- define "lastcall.args" -}}
{{- $root := first . -}}
- {{ last . }}
- --config=/etc/lastcall/config.yaml
- --owner={{ include "lastcall.fullname" $root }}-config
- --log-format={{ $root.Values.log.format }}
- --log-level={{ $root.Values.log.level }}
- --metrics-port={{ (get $root.Values (last .)).metricsPort }}
{{- end }}

{{- define "lastcall.container" -}}
{{- $root := first . -}}
image: {{ include "lastcall.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
env:
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 1
  timeoutSeconds: 3
  failureThreshold: 120
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 10
  timeoutSeconds: 5
resources:
  {{- (get $root.Values (last .)).resources | default dict | toYaml | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* The ServiceAccount, bound to the ClusterRole and the Role of the same name. */}}
{{- define "lastcall.account" -}}
{{- $root := first . -}}
{{- $component := last . -}}
{{- $name := printf "%s-%s" (include "lastcall.fullname" $root) $component -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "lastcall.metadata" (list $root $component $component) | nindent 2 }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "lastcall.labels" (list $root $component) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}
{{- end }}
