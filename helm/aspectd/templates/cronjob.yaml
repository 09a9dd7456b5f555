{{- if .Values.retrain.enabled }}
{{- $retrain := .Values.retrain }}
{{- /* The replicas' GPU is not the job's, and PyTorch would count the node's cores. */}}
{{- $device := dict "name" "ASPECTD__MODEL__DEVICE" "value" "auto" }}
{{- $threads := dict "name" "OMP_NUM_THREADS" "valueFrom" (dict "resourceFieldRef" (dict "resource" "limits.cpu")) }}
{{- $env := concat (list $device $threads) (include "aspectd.storeEnv" . | fromYamlArray) .Values.env $retrain.env }}
{{- $pod := dict "root" . "own" $retrain "env" $env "envFrom" (concat .Values.envFrom $retrain.envFrom) "needsData" true -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "aspectd.name" . }}-retrain
  {{- include "aspectd.metadata" . | nindent 2 }}
spec:
  schedule: {{ quote $retrain.schedule }}
  timeZone: {{ quote $retrain.timeZone }}
  suspend: {{ $retrain.suspend }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      activeDeadlineSeconds: {{ int $retrain.activeDeadlineSeconds }}
      backoffLimit: 1
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
          # Wrong settings (2) and a rejected candidate (3) would come out the same again.
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        metadata:
          {{- $labels := set (include "aspectd.releaseLabels" . | fromYaml) "app.kubernetes.io/component" "retrain" }}
          labels: {{- merge $labels $retrain.podLabels (include "aspectd.identityLabels" . | fromYaml) | toYaml | nindent 12 }}
          {{- with $retrain.podAnnotations }}
          annotations: {{- toYaml . | nindent 12 }}
          {{- end }}
        spec:
          restartPolicy: Never
          {{- include "aspectd.pod" $pod | nindent 10 }}
          {{- with include "aspectd.fetched" . | fromJsonArray }}
          initContainers:
            - name: fetch
              args: {{ concat (list "data" "fetch" "--config" "/etc/aspectd/aspectd.toml") . | toJson }}
              terminationMessagePolicy: FallbackToLogsOnError
              {{- include "aspectd.container" (set $pod "writes" (list "data")) | nindent 14 }}
          {{- end }}
          containers:
            - name: retrain
              args: [retrain, --config, /etc/aspectd/aspectd.toml]
              terminationMessagePolicy: FallbackToLogsOnError
              {{- include "aspectd.container" (set $pod "writes" (list "registry")) | nindent 14 }}
{{- end }}
