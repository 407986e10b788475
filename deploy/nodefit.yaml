# Generated from deploy/chart by "make manifests". Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodefit
  namespace: kube-system
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nodefit
  namespace: kube-system
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
data:
  config.yaml: |
    # nodefit: begin
    mode: observe
    # nodefit: end
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodefit
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list, create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodefit
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodefit}
subjects:
  - {kind: ServiceAccount, name: nodefit, namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodefit-events
  namespace: default
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodefit-budget
  namespace: kube-system
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodefit-events
  namespace: default
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodefit-events}
subjects:
  - {kind: ServiceAccount, name: nodefit, namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodefit-budget
  namespace: kube-system
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodefit-budget}
subjects:
  - {kind: ServiceAccount, name: nodefit, namespace: "kube-system"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nodefit
  namespace: kube-system
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodefit
  minReadySeconds: 10
  updateStrategy:
    type: RollingUpdate
    # No surge: a second agent would only wait for the first one's lock and port.
    rollingUpdate: {maxUnavailable: 10%, maxSurge: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nodefit
        app.kubernetes.io/version: 0.1.0
      annotations:
        prometheus.io/port: "20260"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: nodefit
      priorityClassName: system-node-critical
      # The agent judges the CNI, so it cannot wait for that or for cluster DNS.
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      tolerations:
        - operator: Exists
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: kubernetes.io/arch
                    operator: In
                    values:
                    - amd64
                    - arm64
                  - key: eks.amazonaws.com/compute-type
                    operator: NotIn
                    values:
                    - fargate
                  - key: type
                    operator: NotIn
                    values:
                    - virtual-kubelet
                    - kwok
      containers:
        - name: nodefit
          image: "localhost/nodefit:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --config=/etc/nodefit/config.yaml
            - --host-root=/host
            - --listen=[$(NODE_IP)]:20260
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            # So that "nodefit check" in this pod judges the node, and not the container.
            - {name: NODEFIT_HOST_ROOT, value: /host}
            # The agent uses one thread. Without this, it starts itself again to get it.
            - {name: GOMAXPROCS, value: "1"}
          ports:
            - {name: http, containerPort: 20260}
          # No probe restarts the agent. Each goes through the loopback interface, and the agent must
          # stay up to report that this is down. An agent that is stuck exits by itself.
          # The startup probe only makes the pod Ready as soon as the agent listens.
          startupProbe:
            httpGet: {port: http, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 2147483647
          readinessProbe:
            httpGet: {port: http, path: /readyz}
            periodSeconds: 30
            timeoutSeconds: 10
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 5m
              memory: 48Mi
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
            runAsUser: 0
          volumeMounts:
            - {name: config, mountPath: /etc/nodefit, readOnly: true}
            - {name: state, mountPath: /var/lib/nodefit}
            # One mount, so no path can be missing, and what appears later is seen.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
      volumes:
        - {name: config, configMap: {name: nodefit}}
        - {name: state, hostPath: {path: "/var/lib/nodefit", type: DirectoryOrCreate}}
        - {name: host, hostPath: {path: /}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodefit-own-node
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [nodes, nodes/status]}
  matchConditions:
    # In any namespace, so that manifests that are moved to another stay confined.
    - name: agent
      expression: "request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':nodefit')"
  variables:
    - name: node
      expression: "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')"
    - name: versions
      expression: "[dyn(object), dyn(oldObject)].filter(o, o != null)"
    # Each of these is a pair: as it would be, and as it is.
    - {name: meta, expression: "variables.versions.map(o, o.metadata)"}
    - {name: spec, expression: "variables.versions.map(o, o.?spec.orValue({}))"}
    - {name: status, expression: "variables.versions.map(o, o.?status.orValue({}))"}
    - {name: labels, expression: "variables.meta.map(m, m.?labels.orValue({}))"}
    - {name: annotations, expression: "variables.meta.map(m, m.?annotations.orValue({}))"}
    - {name: taints, expression: "variables.spec.map(s, s.?taints.orValue([]))"}
    - name: foreignTaints
      expression: >-
        variables.taints.map(list, list.filter(t, !(t.key in ["readiness.k8s.io/nodefit"]) &&
        !["nodefit.io/","readiness.k8s.io/nodefit-"].exists(p, t.key.startsWith(p))))
    - name: foreignConditions
      expression: >-
        variables.status.map(s, s.?conditions.orValue([]).filter(c, !(c.type in []) &&
        !["nodefit.io/"].exists(p, c.type.startsWith(p))))
  validations:
    - message: an agent may only update the Node that its token is bound to
      reason: Forbidden
      expression: request.operation == 'UPDATE' && request.name == variables.node
    - message: an agent may change only nodefit's labels
      reason: Forbidden
      expression: >-
        variables.labels.all(m, m.all(k, variables.labels[0][?k] == variables.labels[1][?k] ||
        ["nodefit.io/gate.","declared.feature.node.kubernetes.io/"].exists(p, k.startsWith(p))))
    - message: an agent may change no annotation but nodefit.io/state and nodefit.io/history
      reason: Forbidden
      expression: >-
        variables.annotations.all(m, m.all(k, k in ['nodefit.io/state', 'nodefit.io/history'] ||
        variables.annotations[0][?k] == variables.annotations[1][?k]))
    - message: an agent may change only nodefit's taints
      reason: Forbidden
      expression: >-
        [0, 1].all(i, variables.foreignTaints[i].all(t, t in variables.foreignTaints[1 - i]))
    - message: an agent may add a NoExecute taint only for a gate that the chart's config gives that effect
      reason: Forbidden
      expression: >-
        variables.taints[0].all(t, t.effect != 'NoExecute' || t in variables.taints[1] || t.key in [])
    - message: an agent may change only nodefit's conditions
      reason: Forbidden
      expression: >-
        size(variables.foreignConditions[0]) == size(variables.foreignConditions[1]) &&
        [0, 1].all(i, variables.foreignConditions[i].all(c, c in variables.foreignConditions[1 - i]))
    - message: an agent may change no metadata but labels and annotations
      reason: Forbidden
      expression: >-
        variables.meta.all(m, m.all(k, k in ['labels', 'annotations', 'managedFields', 'resourceVersion'] ||
        variables.meta[0][?k] == variables.meta[1][?k]))
    - message: an agent may change nothing in the spec but taints
      reason: Forbidden
      expression: variables.spec.all(m, m.all(k, k == 'taints' || variables.spec[0][?k] == variables.spec[1][?k]))
    - message: an agent may change nothing in the status but conditions
      reason: Forbidden
      expression: variables.status.all(m, m.all(k, k == 'conditions' || variables.status[0][?k] == variables.status[1][?k]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodefit-own-leases
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["coordination.k8s.io"], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [leases]}
  matchConditions:
    # In any namespace, so that manifests that are moved to another stay confined.
    - name: agent
      expression: "request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':nodefit')"
  variables:
    - name: node
      expression: "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')"
    - name: versions
      expression: "[dyn(object), dyn(oldObject)].filter(o, o != null)"
  validations:
    - message: an agent may only take and give back budget slots that its own Node holds and owns
      reason: Forbidden
      expression: >-
        variables.node != '' && variables.versions.all(o,
        o.metadata.name.startsWith('nodefit.') && o.?spec.?holderIdentity.orValue('') == variables.node &&
        size(o.metadata.?ownerReferences.orValue([])) == 1 && o.metadata.ownerReferences.all(r,
        r.apiVersion == 'v1' && r.kind == 'Node' && r.name == variables.node &&
        r.uid == o.metadata.?labels[?'nodefit.io/node-uid'].orValue('')))
    - message: a budget slot must not outlive its Node
      reason: Forbidden
      expression: request.operation == 'DELETE' || !has(object.metadata.finalizers)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodefit-own-devices
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["resource.k8s.io"], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [devicetaintrules]}
  matchConditions:
    # In any namespace, so that manifests that are moved to another stay confined.
    - name: agent
      expression: "request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':nodefit')"
  variables:
    - name: node
      expression: "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')"
    - name: versions
      expression: "[dyn(object), dyn(oldObject)].filter(o, o != null)"
  validations:
    # A selector that leaves out the pool would match the devices of every node.
    - message: an agent may only taint one device at a time, in the pool that is named after its own Node
      reason: Forbidden
      expression: >-
        variables.node != '' && variables.versions.all(o, o.spec.?deviceSelector.?pool.orValue('') == variables.node &&
        o.spec.deviceSelector.?driver.orValue('') != '' && o.spec.deviceSelector.?device.orValue('') != '')
    - message: an agent may only give a device nodefit's taint, with the effect NoSchedule
      reason: Forbidden
      expression: >-
        variables.versions.all(o, o.metadata.name.startsWith('nodefit.') && o.spec.taint.effect == 'NoSchedule' &&
        ["nodefit.io/","readiness.k8s.io/nodefit-"].exists(p, o.spec.taint.key.startsWith(p)))
    - message: a device's taint must not outlive its Node
      reason: Forbidden
      expression: >-
        variables.versions.all(o, size(o.metadata.?ownerReferences.orValue([])) == 1 && o.metadata.ownerReferences.all(r,
        r.apiVersion == 'v1' && r.kind == 'Node' && r.name == variables.node &&
        r.uid == o.metadata.?labels[?'nodefit.io/node-uid'].orValue(''))) &&
        (request.operation == 'DELETE' || !has(object.metadata.finalizers))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodefit-own-events
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [events]}
  matchConditions:
    # In any namespace, so that manifests that are moved to another stay confined.
    - name: agent
      expression: "request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':nodefit')"
  variables:
    - name: node
      expression: "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')"
    - name: versions
      expression: "[dyn(object), dyn(oldObject)].filter(o, o != null)"
  validations:
    - message: an agent may only write nodefit's Events about its own Node
      reason: Forbidden
      expression: >-
        variables.node != '' && variables.versions.all(o, o.?source.?component.orValue('') == 'nodefit' &&
        o.involvedObject.?kind.orValue('') == 'Node' && o.involvedObject.?name.orValue('') == variables.node &&
        o.involvedObject.?uid.orValue('') == variables.node)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodefit-own-node
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
spec: {policyName: nodefit-own-node, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodefit-own-leases
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
spec: {policyName: nodefit-own-leases, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodefit-own-devices
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
spec: {policyName: nodefit-own-devices, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodefit-own-events
  labels:
    app.kubernetes.io/name: nodefit
    app.kubernetes.io/version: "0.1.0"
spec: {policyName: nodefit-own-events, validationActions: [Deny]}
