package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/version"
)

var errNoCluster = errors.New(`no cluster is configured: set KUBECONFIG, pass --kubeconfig, or choose one with "kubectl config use-context"`)

// withCluster turns a function that needs the cluster into a command's RunE.
func (p *plugin) withCluster(run func(ctx context.Context, c *cluster.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := p.connect()
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
}

// connect makes a client from kubectl's flags. It sends no request.
func (p *plugin) connect() (*cluster.Client, error) {
	config, err := p.kube.ToRESTConfig()
	switch {
	case clientcmd.IsEmptyConfig(err), err == nil && isFallbackServer(p.kube, config):
		return nil, errNoCluster
	case err != nil:
		return nil, fmt.Errorf(`%w; "kubectl config get-contexts" lists the clusters that you have`, err)
	}
	config.UserAgent = "kubectl-nodefit/" + version.String()
	config.WarningHandler = rest.NewWarningWriter(p.err, rest.WarningWriterOptions{Deduplicate: true})
	return cluster.New(config)
}

// isFallbackServer reports whether the server is only the localhost:8080 that kubectl tries when none is configured.
func isFallbackServer(flags *genericclioptions.ConfigFlags, config *rest.Config) bool {
	if config.Host != "http://localhost:8080" || *flags.APIServer != "" {
		return false
	}
	raw, _ := flags.ToRawKubeConfigLoader().RawConfig() // it has just been read without error
	for _, c := range raw.Clusters {
		if c.Server == config.Host {
			return false
		}
	}
	return true
}
