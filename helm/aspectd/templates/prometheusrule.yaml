{{- if .Values.prometheusRule.enabled }}
{{- $values := .Values.prometheusRule }}
{{- /* The ServiceMonitor's job is named after the Service. Any other job's name is unknown here. */}}
{{- $release := printf "{namespace=%q, job=%q}" .Release.Namespace (include "aspectd.name" .) }}
{{- $withCollector := printf "{namespace=%q, job=~\"%s(-collect)?\"}" .Release.Namespace (include "aspectd.name" .) }}
{{- $unknown := $values.disabledAlerts -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "aspectd.name" . }}
  {{- include "aspectd.metadata" . | nindent 2 }}
    {{- with $values.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    {{- range $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
    {{- $rules := list }}
    {{- range $rule := $group.rules }}
      {{- $unknown = without $unknown $rule.alert }}
      {{- if $.Values.serviceMonitor.enabled }}
        {{- /* Each release alerts on its own series alone. */}}
        {{- $expr := regexReplaceAll "\\baspectd_\\w+" $rule.expr (print "${0}" (eq $group.name "aspectd-store" | ternary $withCollector $release)) }}
        {{- $_ := set $rule "expr" (replace "}{" ", " $expr) }}
      {{- end }}
      {{- $_ := set $rule "labels" (merge dict $values.alertLabels $rule.labels) }}
      {{- if not (has $rule.alert $values.disabledAlerts) }}
        {{- $rules = append $rules $rule }}
      {{- end }}
    {{- end }}
    {{- if $rules }}
    {{- set $group "rules" $rules | list | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- with $unknown }}
{{- fail (printf "prometheusRule.disabledAlerts names no alert: %s" (join ", " .)) }}
{{- end }}
{{- end }}
