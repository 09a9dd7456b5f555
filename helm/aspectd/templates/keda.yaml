{{- if .Values.keda.enabled }}
{{- $keda := .Values.keda }}
{{- $kafka := .Values.config.kafka | default dict }}
{{- $properties := merge dict ($kafka.consumer_properties | default dict) ($kafka.properties | default dict) }}
{{- $authentication := $keda.authenticationRef }}
{{- if gt (int $keda.minReplicas) (int $keda.maxReplicas) }}
{{- fail "keda.minReplicas is above keda.maxReplicas" }}
{{- end }}
{{- if and $authentication $keda.secretTargetRef }}
{{- fail "set keda.secretTargetRef or keda.authenticationRef, not both" }}
{{- end }}
{{- if and (get $properties "security.protocol" | lower | hasPrefix "sasl") (not $authentication) (not $keda.secretTargetRef) }}
{{- fail "KEDA needs credentials of its own for SASL; set keda.secretTargetRef or keda.authenticationRef" }}
{{- end }}
{{- with $keda.secretTargetRef }}
{{- $authentication = dict "name" (include "aspectd.name" $) }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ include "aspectd.name" $ }}
  {{- include "aspectd.metadata" $ | nindent 2 }}
spec:
  secretTargetRef: {{- toYaml . | nindent 4 }}
---
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "aspectd.name" . }}
  {{- include "aspectd.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ include "aspectd.name" . }}}
  minReplicaCount: {{ int $keda.minReplicas }}
  maxReplicaCount: {{ int $keda.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {{- toYaml $keda.behavior | nindent 8 }}
  triggers:
    {{- /* A list in the settings may also be one string with commas. */}}
    {{- $reset := has (get $properties "auto.offset.reset") (list "latest" "largest" "end") | ternary "latest" "earliest" }}
    {{- $metadata := dict "consumerGroup" ($kafka.group | default "aspectd") "offsetResetPolicy" $reset }}
    {{- $_ := set $metadata "bootstrapServers" ($kafka.brokers | join "," | nospace) }}
    {{- $_ := set $metadata "lagThreshold" (int $keda.lagThreshold | toString) }}
    {{- range (.Values.config.input).topics | default "reviews" | join "," | nospace | splitList "," | compact }}
    - type: kafka
      metadata: {{- merge dict $keda.metadata (dict "topic" .) $metadata | toYaml | nindent 8 }}
      {{- with $authentication }}
      authenticationRef: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- with $keda.utilisation }}
    {{- if .prometheusUrl }}
    {{- $query := printf "sum(rate(aspectd_busy_seconds_total{namespace=%q, job=%q}[2m]))" $.Release.Namespace (include "aspectd.name" $) }}
    {{- if not (or $.Values.serviceMonitor.enabled .metadata.query) }}
    {{- fail "keda.utilisation needs serviceMonitor.enabled, or a query of your own in its metadata" }}
    {{- end }}
    - type: prometheus
      metadata: {{- merge dict .metadata (dict "serverAddress" .prometheusUrl "query" $query "threshold" (toString .target)) | toYaml | nindent 8 }}
      {{- with .authenticationRef }}
      authenticationRef: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- end }}
{{- end }}
