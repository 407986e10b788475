{{- if (.Values.controller).enabled }}
{{- $values := .Values.controller }}
{{- if not (hasKey $values "replicas") }}
  {{- fail "the controller's default values are missing: upgrade with --reset-then-reuse-values, and not --reuse-values" }}
{{- end }}
{{- $names := include "nodefit.names" . | fromJson }}
{{- $gates := include "nodefit.controller.gates" . | fromJsonArray }}
{{- $port := 20261 }}
# It has no PodDisruptionBudget, which would block a drain for good where no other node can take a replica.
# Its progress is stored in the cluster, so every replica may go at once.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nodefit-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "nodefit.controller.labels" . | nindent 4 }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: nodefit-controller
  # A pod with a bad config never becomes ready, so the old ones stay.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        {{- include "nodefit.controller.labels" . | nindent 8 }}
      annotations:
        # The controller reads its files only when it starts.
        checksum/config: {{ include "nodefit.controller.files" . | sha256sum | quote }}
        {{- if .Values.metrics.scrapeAnnotations }}
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ quote $port }}
        {{- end }}
    spec:
      serviceAccountName: nodefit-controller
      {{- with $values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # It must be able to run when every node is gated. It does not tolerate a cordon, or it would come back to a node that it drains.
      tolerations:
        {{- range $prefix := $names.pending }}
        - {key: {{ quote $prefix }}, operator: Exists}
        {{- range $gates }}
        - {key: {{ print $prefix "-" . | quote }}, operator: Exists}
        {{- end }}
        {{- end }}
        {{- range $prefix := $names.failed }}
        {{- range $gates }}
        - {key: {{ print $prefix . | quote }}, operator: Exists}
        {{- end }}
        {{- end }}
        {{- with $values.tolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      # Both are only preferred, so that an evicted replica can start on any node that is left.
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  {{- range $gates }}
                  - {key: {{ print "nodefit.io/gate." . | quote }}, operator: NotIn, values: [pending, closed]}
                  {{- end }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: nodefit-controller
                # The pods that a rolling update is about to remove do not count.
                matchLabelKeys: [pod-template-hash]
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: controller
          image: {{ include "nodefit.controller.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/local/bin/nodefit-controller]
          args:
            - --config=/etc/nodefit-controller/config.yaml
            - --listen=:{{ $port }}
          {{- if or .Values.apiServer.host $values.extraEnv }}
          env:
            {{- with .Values.apiServer.host }}
            - {name: KUBERNETES_SERVICE_HOST, value: {{ quote . }}}
            - {name: KUBERNETES_SERVICE_PORT, value: {{ quote $.Values.apiServer.port }}}
            {{- end }}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ $port }}}
          livenessProbe:
            httpGet: {port: http, path: /healthz}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {port: http, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/nodefit-controller, readOnly: true}
            {{- if ($values.webhook).secretName }}
            - {name: webhook, mountPath: /etc/nodefit-webhook, readOnly: true}
            {{- end }}
      # No emptyDir, which would make a drain refuse the pod.
      volumes:
        - {name: config, configMap: {name: nodefit-controller}}
        {{- with $values.webhook }}
        {{- if .secretName }}
        - name: webhook
          secret:
            secretName: {{ quote .secretName }}
            defaultMode: 288 # r--r-----
            items:
              - {key: {{ quote .urlKey }}, path: url}
              {{- with .tokenKey }}
              - {key: {{ quote . }}, path: token}
              {{- end }}
        {{- end }}
        {{- end }}
{{- end }}
