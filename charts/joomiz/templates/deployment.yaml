{{- range $shard := prepend .Values.shards "" }}
{{- $name := include "joomiz.name" $shard }}
{{- with $.Values }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "joomiz.metadata" (list $ $name) | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels:
      {{- include "joomiz.selector" $shard | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "joomiz.selector" $shard | fromYaml) .podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson .podAnnotations }}
    spec:
      serviceAccountName: joomiz
      terminationGracePeriodSeconds: {{ .terminationGracePeriodSeconds }}
      securityContext:
        runAsNonRoot: true
        {{- if not .platformAssignsUser }}
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ printf "%s:%s" .image.repository (.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .image.pullPolicy }}
          args:
            - operator
            - --namespace={{ $.Release.Namespace }}
            - --log-format={{ .logFormat }}
            - --lease-seconds={{ .leaseSeconds }}
            - --max-providers={{ .providers.max }}
            {{- with include "joomiz.providerMemory" . }}
            - --provider-memory={{ . }}
            {{- end }}
            {{- with $shard }}
            - --shard={{ . }}
            {{- end }}
            {{- if .providers.volume }}
            - --provider-dir=/providers
            {{- end }}
            {{- with .providers.mirror }}
            - {{ printf "--provider-mirror=%s" . | quote }}
            {{- end }}
            {{- with .providers.registry }}
            - {{ printf "--provider-registry=%s" . | quote }}
            {{- end }}
            {{- with (.modules).registry }}
            - {{ printf "--module-registry=%s" . | quote }}
            {{- end }}
            {{- with (.modules).memory }}
            - {{ printf "--source-memory=%v" (ternary . (int64 .) (kindIs "string" .)) | quote }}
            {{- end }}
            {{- range (.notifications).hosts }}
            - {{ printf "--notify-host=%s" . | quote }}
            {{- end }}
            {{- with (.history).age }}
            - {{ printf "--history-age=%s" . | quote }}
            {{- end }}
            {{- with (.history).size }}
            - {{ printf "--history-size=%v" (ternary . (int64 .) (kindIs "string" .)) | quote }}
            {{- end }}
          env:
            - name: JOOMIZ_POD
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            {{- range .extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            # A restart can interrupt an apply, so a busy moment must not cause one.
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- if .providers.volume }}
            - {name: providers, mountPath: /providers, readOnly: true}
            {{- end }}
            {{- range .extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        {{- with .providers.volume }}
        - {{ merge (dict "name" "providers") . | toJson }}
        {{- end }}
        {{- range .extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "joomiz.selector" $shard | nindent 14 }}
      imagePullSecrets: {{ toJson .image.pullSecrets }}
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson .tolerations }}
      affinity: {{ toJson .affinity }}
      priorityClassName: {{ quote .priorityClassName }}
{{- if .podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "joomiz.metadata" (list $ $name) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "joomiz.selector" $shard | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
