{{- $kafka := .Values.config.kafka | default dict }}
{{- $env := concat (include "aspectd.storeEnv" . | fromYamlArray) .Values.env }}
{{- if .Values.staticMembership }}
{{- $podName := dict "fieldRef" (dict "fieldPath" "metadata.name") }}
{{- $env = prepend $env (dict "name" "ASPECTD__KAFKA__INSTANCE_ID" "valueFrom" $podName) }}
{{- end }}
{{- $needsData := and (.Values.config.evaluate).schedule .Values.retrain.data.existingClaim }}
{{- $pod := dict "root" . "own" .Values "env" $env "envFrom" .Values.envFrom "needsData" $needsData "writes" list -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "aspectd.name" . }}
  {{- include "aspectd.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ int .Values.replicaCount }}
  {{- end }}
  serviceName: {{ include "aspectd.name" . }}
  podManagementPolicy: Parallel
  # A pod is ready before it has reached Kafka, so a rollout waits until it would have given up.
  minReadySeconds: {{ div (add ($kafka.connect_timeout_ms | default 30000) 999) 1000 | add 10 }}
  selector:
    matchLabels: {{- include "aspectd.daemonLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "aspectd.daemonLabels" . | fromYaml) .Values.podLabels (include "aspectd.identityLabels" . | fromYaml) | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "aspectd.settings" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      # The drain, the 15 seconds that the daemon allows for closing, and 5 to spare.
      terminationGracePeriodSeconds: {{ div (add ($kafka.drain_timeout_ms | default 20000) 999) 1000 | add 20 }}
      {{- include "aspectd.pod" $pod | nindent 6 }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "aspectd.daemonLabels" . | nindent 20 }}
      {{- end }}
      containers:
        - name: aspectd
          args: [run, --config, /etc/aspectd/aspectd.toml]
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: http, containerPort: {{ include "aspectd.port" . }}}
          {{- include "aspectd.probes" . | nindent 10 }}
          {{- include "aspectd.container" $pod | nindent 10 }}
