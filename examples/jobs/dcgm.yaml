# An acceptance test that runs NVIDIA's DCGM diagnostics. Copy it, and put in your image.
# It has NEVER BEEN RUN: try it on one node, with "kubectl nodefit accept NODE".
#
# Give it to the chart with --set-file 'controller.jobs.dcgm\.yaml=dcgm.yaml', and add under
# controller.config.acceptance.tests:
#
#   dcgm: {job: dcgm.yaml, output: dcgmi, selector: nvidia.com/gpu.present=true, warnOnly: true}
#
# Take warnOnly away once you trust its results.
apiVersion: batch/v1
kind: Job
spec:
  # Enough for level 2. Level 3 can take over an hour: raise the gate's unknownTimeout for it too.
  activeDeadlineSeconds: 1200
  template:
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 3
      # The GPU Operator makes this class. Leave it out if NVIDIA's runtime is the default one.
      runtimeClassName: nvidia
      containers:
        - name: dcgm
          # It needs a shell, nv-hostengine, dcgmi, and DCGM's plugins for the driver's CUDA version.
          image: registry.example.com/your-dcgm-image:TAG
          command: [sh, -c, "nv-hostengine && exec dcgmi diag --run 2 --json"]
          # It requests no GPU, so that it suits a node with any number of them, and keeps no real pod away.
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
          securityContext: {privileged: true, runAsUser: 0}
