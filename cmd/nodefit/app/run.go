package app

import (
	"cmp"
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"nodefit.io/nodefit/cmd/nodefit/internal/agent"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/reporter"
)

type runFlags struct {
	probeFlags
	kubeconfig string
	nodeName   string
	namespace  string
	stateDir   string
	listen     string
}

func runCommand(loader config.Loader) *cobra.Command {
	f := runFlags{probeFlags: probeFlags{loader: loader}}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the agent: probe this node and keep its Node up to date",
		Long: `Run probes this node for as long as it lives, and publishes the verdicts on its
Node. It holds taints only if the config says "mode: enforce". The config file
is reloaded when it changes. Stopping the agent leaves the Node as it is.

It serves /metrics, /healthz, /readyz, /status and /history.`,
		Example: `  nodefit run --config /etc/nodefit/config.yaml --host-root /host
  nodefit run --kubeconfig lab.kubeconfig --node-name drill --replay ./host --state-dir ./state`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: KUBECONFIG, ~/.kube/config or the pod's service account)")
	flags.StringVar(&f.nodeName, "node-name", "", "`name` of this node's Node (default: NODE_NAME)")
	flags.StringVar(&f.namespace, "namespace", "", "`namespace` of the budget's Leases (default: POD_NAMESPACE, else kube-system)")
	stateDirFlag(cmd, &f.stateDir)
	flags.StringVar(&f.listen, "listen", "127.0.0.1:20260", "`address` of the HTTP pages")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command) error {
	if err := f.loader.Validate(); err != nil {
		return err
	}
	node := cmp.Or(f.nodeName, os.Getenv("NODE_NAME"))
	if node == "" {
		return errors.New("name this node's Node with --node-name or NODE_NAME")
	}
	log := newLogQueue(cmd.ErrOrStderr())
	defer log.stop()
	logger := slog.New(slog.NewTextHandler(log, nil))
	slog.SetDefault(logger)
	klog.SetSlogLogger(logger)

	cluster, err := reporter.LoadConfig(f.kubeconfig)
	if err != nil {
		return err
	}
	r, err := reporter.New(cluster, node, cmp.Or(f.namespace, os.Getenv("POD_NAMESPACE"), "kube-system"))
	if err != nil {
		return err
	}
	h, err := f.openHost()
	if err != nil {
		return err
	}
	err = agent.Run(cmd.Context(), agent.Options{
		Host:       h,
		OpenHost:   f.openHost,
		NodeName:   node,
		Reporter:   r,
		Loader:     f.loader,
		ConfigPath: f.config,
		StateDir:   f.stateDir,
		Listen:     f.listen,
		AllowExec:  f.allowExec,
	})
	return failWith(1, err)
}
