version: "2"
run:
  build-tags: [node, vm]
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    # The import rules of docs/architecture.md. In a lax rule the longest matching
    # prefix wins, and an entry that ends in $ matches that package alone.
    depguard:
      rules:
        host:
          list-mode: lax
          files: ["**/probes/host/**", "!$test"]
          allow: [nodefit.io/nodefit/internal/contain$, nodefit.io/nodefit/internal/jsonerr$]
          deny:
            - {pkg: nodefit.io/nodefit, desc: the host is the bottom of the table}
        probes:
          list-mode: lax
          files: ["**/probes/*.go", "**/probes/**/*.go", "!**/probes/probetest/**", "!$test"]
          allow:
            - nodefit.io/nodefit/probes$
            - nodefit.io/nodefit/probes/host$
            - nodefit.io/nodefit/probes/internal/
            - nodefit.io/nodefit/internal/contain$
            - nodefit.io/nodefit/internal/jsonerr$
            - nodefit.io/nodefit/probes/gpu/nvreport$
          deny:
            - {pkg: nodefit.io/nodefit, desc: "a probe imports no other probe, and nothing above it; share code under probes/internal"}
            - {pkg: k8s.io/client-go, desc: a probe asks probes.Cluster}
        runner:
          list-mode: lax
          files: ["**/internal/{probeconf,runner}/**", "**/probes/probetest/**", "!$test"]
          allow:
            - nodefit.io/nodefit/internal/
            - nodefit.io/nodefit/probes$
            - nodefit.io/nodefit/probes/host$
          deny:
            - {pkg: nodefit.io/nodefit, desc: "every probe's tests import this, so it may import no probe and not the list of them"}
            - {pkg: k8s.io, desc: running a probe needs no cluster}
        shared:
          list-mode: lax
          files: ["**/internal/{apierr,bounded,colour,contain,cudatask,jsonerr,nodeapi,pool,samples,version,window,words,yamlconf}/**", "!$test"]
          allow: [nodefit.io/nodefit/internal/jsonerr$]
          deny:
            - {pkg: nodefit.io/nodefit, desc: "anything may import this, the plugin too, which must build for macOS and Windows"}
        helmvalues:
          list-mode: lax
          files: ["**/internal/helmvalues/**", "!$test"]
          allow: [nodefit.io/nodefit/internal/yamlconf$]
          deny:
            - {pkg: nodefit.io/nodefit, desc: "the plugin imports this, and must build for macOS and Windows"}
        devicerule:
          list-mode: lax
          files: ["**/internal/devicerule/**", "!$test"]
          allow: [nodefit.io/nodefit/internal/nodeapi$]
          deny:
            - {pkg: nodefit.io/nodefit, desc: "the agent and the plugin share this"}
        history:
          list-mode: lax
          files: ["**/internal/{history,inventory,testreport}/**", "!**/cmd/**", "!$test"]
          allow: [nodefit.io/nodefit/internal/nodeapi$]
          deny:
            - {pkg: nodefit.io/nodefit, desc: "the agent and the plugin share this"}
            - {pkg: k8s.io, desc: it needs no cluster}
        acceptance:
          list-mode: lax
          files: ["**/internal/acceptance/**", "!**/cmd/**", "!$test"]
          allow: [nodefit.io/nodefit/internal/jsonerr$, nodefit.io/nodefit/internal/nodeapi$, nodefit.io/nodefit/internal/testreport$]
          deny:
            - {pkg: nodefit.io/nodefit, desc: "the agent, the controller and the plugin share this"}
            - {pkg: k8s.io, desc: it needs no cluster}
        testoutput:
          list-mode: lax
          files: ["**/internal/testoutput/**", "!$test"]
          allow:
            - nodefit.io/nodefit/internal/jsonerr$
            - nodefit.io/nodefit/internal/nodeapi$
            - nodefit.io/nodefit/internal/testreport$
          deny:
            - {pkg: nodefit.io/nodefit, desc: "the agent and the controller share this, and it builds on every OS"}
            - {pkg: k8s.io, desc: it needs no cluster}
        labels:
          list-mode: lax
          files: ["**/internal/labels/**", "!$test"]
          allow: [nodefit.io/nodefit/probes$]
          deny:
            - {pkg: nodefit.io/nodefit, desc: imports point down the table}
        verdict:
          list-mode: strict # pure: nothing here can do I/O or start a goroutine
          files: ["**/internal/verdict/**", "!$test"]
          allow:
            - cmp$
            - errors$
            - fmt$
            - iter$
            - maps$
            - math$
            - reflect$
            - slices$
            - strconv$
            - strings$
            - time$
            - hash/fnv$
            - nodefit.io/nodefit/internal/acceptance$
            - nodefit.io/nodefit/internal/testreport$
            - nodefit.io/nodefit/internal/labels$
            - nodefit.io/nodefit/internal/nodeapi$
            - nodefit.io/nodefit/probes$
            - nodefit.io/nodefit/probes/host$ # for Position
        reporter:
          list-mode: lax
          files: ["**/reporter/**", "!$test"]
          allow:
            - nodefit.io/nodefit/internal/
            - nodefit.io/nodefit/probes$
            - nodefit.io/nodefit/reporter/
          deny:
            - {pkg: nodefit.io/nodefit, desc: imports point down the table}
        config:
          list-mode: lax
          files: ["**/config/*.go", "!$test"]
          deny:
            - {pkg: nodefit.io/nodefit/cmd, desc: imports point down the table}
            - {pkg: nodefit.io/nodefit/reporter, desc: reading a config needs no cluster}
        nvml:
          list-mode: lax
          files: ["**/cmd/nodefit-nvml/**", "!$test"]
          allow: [nodefit.io/nodefit/probes/gpu/nvdev$, nodefit.io/nodefit/probes/gpu/nvreport$]
          deny:
            - {pkg: nodefit.io/nodefit, desc: &child "the child shares only the types of its JSON, and the way to the device nodes"}
        cuda:
          list-mode: lax
          files: ["**/cmd/nodefit-cuda/**", "!$test"]
          allow: [nodefit.io/nodefit/internal/cudatask$, nodefit.io/nodefit/probes/gpu/nvdev$]
          deny:
            - {pkg: nodefit.io/nodefit, desc: *child}
        fleet:
          list-mode: lax
          files: ["**/internal/{agentrequest,baseline,cluster,fleet,maintenance,nodejob,room,ticket,wave}/**", "!**/cmd/**", "!$test"]
          allow:
            - nodefit.io/nodefit/internal/acceptance$
            - nodefit.io/nodefit/internal/apierr$
            - nodefit.io/nodefit/internal/baseline$
            - nodefit.io/nodefit/internal/bounded$
            - nodefit.io/nodefit/internal/maintenance$
            - nodefit.io/nodefit/internal/nodejob$
            - nodefit.io/nodefit/internal/room$
            - nodefit.io/nodefit/internal/window$
            - nodefit.io/nodefit/internal/words$
            - nodefit.io/nodefit/internal/cluster$
            - nodefit.io/nodefit/internal/fleet$
            - nodefit.io/nodefit/internal/nodeapi$
            - nodefit.io/nodefit/internal/pool$
          deny:
            - {pkg: nodefit.io/nodefit, desc: "the plugin imports this, and must build for macOS and Windows"}
            - {pkg: os/exec, desc: &shared "a controller shares this, so it has no terminal, shell or flags"}
            - {pkg: github.com/spf13, desc: *shared}
            - {pkg: k8s.io/cli-runtime, desc: *shared}
            - {pkg: k8s.io/kubectl, desc: *shared}
        plugin:
          list-mode: lax
          files: ["**/cmd/kubectl-nodefit/**", "!**/preview/configfile/**", "!$test"]
          allow:
            - nodefit.io/nodefit/cmd/kubectl-nodefit/
            - nodefit.io/nodefit/internal/acceptance$
            - nodefit.io/nodefit/internal/agentrequest$
            - nodefit.io/nodefit/internal/apierr$
            - nodefit.io/nodefit/internal/bounded$
            - nodefit.io/nodefit/internal/colour$
            - nodefit.io/nodefit/internal/testreport$
            - nodefit.io/nodefit/internal/cluster$
            - nodefit.io/nodefit/internal/devicerule$
            - nodefit.io/nodefit/internal/fleet$
            - nodefit.io/nodefit/internal/helmvalues$
            - nodefit.io/nodefit/internal/history$
            - nodefit.io/nodefit/internal/inventory$
            - nodefit.io/nodefit/internal/maintenance$
            - nodefit.io/nodefit/internal/pool$
            - nodefit.io/nodefit/internal/nodeapi$
            - nodefit.io/nodefit/internal/baseline$
            - nodefit.io/nodefit/internal/nodejob$
            - nodefit.io/nodefit/internal/ticket$
            - nodefit.io/nodefit/internal/version$
            - nodefit.io/nodefit/internal/wave$
            - nodefit.io/nodefit/internal/window$
            - nodefit.io/nodefit/internal/words$
            - nodefit.io/nodefit/internal/yamlconf$
          deny:
            - {pkg: nodefit.io/nodefit, desc: the rest of our code builds only for Linux}
        configfile: # the one part of the plugin that is built only for Linux
          list-mode: lax
          files: ["**/preview/configfile/**", "!$test"]
          deny:
            - {pkg: nodefit.io/nodefit/cmd/nodefit, desc: imports point down the table}
            - {pkg: nodefit.io/nodefit/reporter, desc: a preview only reads the Nodes}
        controller-runtime:
          list-mode: lax
          files: ["$all", "!**/cmd/nodefit-controller/**"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: "only the controller may link it, never the agent or the plugin"}
        controller:
          list-mode: lax
          files: ["**/cmd/nodefit-controller/**", "!$test"]
          allow:
            - nodefit.io/nodefit/cmd/nodefit-controller/
            - nodefit.io/nodefit/internal/
            - nodefit.io/nodefit/probes$ # for Invalid
          deny:
            - {pkg: nodefit.io/nodefit, desc: "the controller knows a node only through the API"}
        agent:
          list-mode: lax
          files:
            - "**/cmd/nodefit/**"
            - "**/config/*.go"
            - "**/reporter/**"
            - "**/internal/{labels,nodeapi,version}/**"
            - "!$test"
          deny:
            - {pkg: k8s.io/client-go/applyconfigurations, desc: &heavy "it links every API group, which costs each node 10 MiB"}
            - {pkg: k8s.io/client-go/discovery, desc: *heavy}
            - {pkg: k8s.io/client-go/informers, desc: *heavy}
            - {pkg: k8s.io/client-go/kubernetes, desc: *heavy}
            - {pkg: k8s.io/client-go/tools/events, desc: *heavy}
            - {pkg: k8s.io/client-go/tools/leaderelection, desc: *heavy}
            - {pkg: nodefit.io/nodefit/internal/agentrequest, desc: *heavy}
            - {pkg: nodefit.io/nodefit/internal/cluster, desc: *heavy}
            - {pkg: nodefit.io/nodefit/internal/fleet, desc: *heavy}
            - {pkg: nodefit.io/nodefit/internal/maintenance, desc: *heavy}
            - {pkg: nodefit.io/nodefit/test, desc: imports point down the table}
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
