# An acceptance test that runs an all-reduce among the GPUs of one node. Copy it, and put in your image.
# It has NEVER BEEN RUN: try it on one node, with "kubectl nodefit accept NODE".
#
# Give it to the chart with --set-file 'controller.jobs.nccl\.yaml=nccl.yaml', and add under
# controller.config.acceptance.tests:
#
#   nccl: {job: nccl.yaml, output: nccl, selector: nvidia.com/gpu.count=8, warnOnly: true}
#
# Take warnOnly away once you trust its results.
apiVersion: batch/v1
kind: Job
spec:
  activeDeadlineSeconds: 900
  template:
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 3
      # The GPU Operator makes this class. Leave it out if NVIDIA's runtime is the default one.
      runtimeClassName: nvidia
      containers:
        - name: nccl
          # It needs the programs of nccl-tests on its PATH.
          image: registry.example.com/your-nccl-tests-image:TAG
          # --ngpus must be the number of GPUs in the nodes that the selector picks.
          command: [all_reduce_perf, --ngpus, "8", --minbytes, 256M, --maxbytes, 4G, --stepfactor, "2", --check, "1"]
          # It requests no GPU, so that it keeps no real pod away.
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
          securityContext: {privileged: true, runAsUser: 0}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      # A container's own 64 MiB are too little for NCCL.
      volumes:
        - {name: shared-memory, emptyDir: {medium: Memory}}
