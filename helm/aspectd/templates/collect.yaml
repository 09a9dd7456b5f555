{{- if .Values.collect.enabled }}
{{- $collect := .Values.collect }}
{{- $name := printf "%s-collect" (include "aspectd.name" .) }}
{{- $selector := set (include "aspectd.releaseLabels" . | fromYaml) "app.kubernetes.io/component" "collect" }}
{{- $hasVolume := not $collect.postgres.secretName }}
{{- if and $hasVolume (gt (int $collect.replicaCount) 1) }}
{{- fail "collect.replicaCount above 1 needs collect.postgres.secretName, since each volume would have its own corrections" }}
{{- end }}
{{- if and $hasVolume .Values.retrain.enabled $collect.page (not (.Values.config.retrain).corrections_topic) }}
{{- fail "the retraining job cannot read corrections on the store's volume; set config.retrain.corrections_topic, or collect.postgres.secretName" }}
{{- end }}
{{- $file := list (dict "name" "ASPECTD__STORE__URL" "value" "/var/lib/aspectd/store/aspectd.db") }}
{{- $env := concat .Values.env (include "aspectd.storeEnv" . | fromYamlArray | default $file) }}
{{- $own := merge (dict "image" .Values.image) $collect }}
{{- $pod := dict "root" . "own" $own "env" $env "envFrom" .Values.envFrom "hasNoModel" true "writes" list -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  {{- include "aspectd.metadata" . | nindent 2 }}
spec:
  replicas: {{ int $collect.replicaCount }}
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict $selector $collect.podLabels (include "aspectd.identityLabels" . | fromYaml) | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "aspectd.settings" . | sha256sum | quote }}
        {{- with $collect.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "aspectd.pod" $pod | nindent 6 }}
      containers:
        - name: collect
          args: [collect, --config, /etc/aspectd/aspectd.toml, --listen, {{ quote .Values.config.http.listen }}{{ if $collect.page }}, --serve{{ end }}]
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: http, containerPort: {{ include "aspectd.port" . }}}
          {{- include "aspectd.probes" . | nindent 10 }}
          {{- include "aspectd.container" $pod | nindent 10 }}
          {{- if $hasVolume }}
            - {name: store, mountPath: /var/lib/aspectd/store}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $collect.volume.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $collect.volume.size }}}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  {{- include "aspectd.metadata" . | nindent 2 }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: http, port: {{ include "aspectd.port" . }}, targetPort: http}
{{- end }}
