package lab

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// AgentOptions shape an agent. Node and Host are required.
type AgentOptions struct {
	Node   string
	Host   *Host
	Config string // the text of its config file
	State  string // the text of a state.json to start from; by default there is none

	// Binary is the program to run, such as Release.Agent. The default is this checkout's.
	Binary string

	// As is who the agent is to the API server. The default is an administrator
	// named "agent:" and the node's name.
	As *Access

	// Live passes the host as --host-root, so that the agent runs children and
	// dials sockets. Switch off the probes that would reach this machine's.
	Live bool

	// Under is a command, such as nsenter, that the agent's is appended to.
	Under []string

	Flags []string // after the lab's own
	Env   []string // added to this process's
}

// An Agent is the real "nodefit run" on a replayed host. Its log, address, state
// and config last across restarts.
type Agent struct {
	*Process // the latest run

	Node       string
	Host       *Host
	Username   string // as in Requests
	URL        string // such as http://127.0.0.1:21000
	StateDir   string
	ConfigPath string

	cluster   *Cluster
	dir       string
	binary    string // empty for this checkout's
	under     []string
	args, env []string
}

// StartAgent starts an agent and waits until it serves HTTP. The Node need not exist.
func (c *Cluster) StartAgent(ctx context.Context, options AgentOptions) (*Agent, error) {
	if options.Node == "" || options.Host == nil {
		return nil, errors.New("an agent needs a Node and a Host")
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	if options.As == nil {
		if options.As, err = c.User("agent:"+options.Node, "system:masters"); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp(c.Dir, "agent-")
	if err != nil {
		return nil, err
	}
	a := &Agent{
		Node:       options.Node,
		Host:       options.Host,
		Username:   options.As.Username,
		URL:        "http://" + loopback(port),
		StateDir:   filepath.Join(dir, "state"),
		ConfigPath: filepath.Join(dir, "config", "nodefit.yaml"),
		cluster:    c,
		dir:        dir,
		binary:     options.Binary,
		under:      options.Under,
		env:        options.Env,
	}
	hostFlag := "--replay"
	if options.Live {
		hostFlag = "--host-root"
	}
	a.args = append([]string{"run",
		hostFlag, a.Host.Dir, "--kubeconfig", options.As.Kubeconfig, "--node-name", a.Node,
		"--state-dir", a.StateDir, "--config", a.ConfigPath, "--listen", loopback(port),
	}, options.Flags...)
	err = errors.Join(os.Mkdir(a.StateDir, 0o755), os.Mkdir(filepath.Dir(a.ConfigPath), 0o755), a.WriteConfig(options.Config))
	if err != nil {
		return nil, err
	}
	if options.State != "" {
		if err := os.WriteFile(filepath.Join(a.StateDir, "state.json"), []byte(options.State), 0o600); err != nil {
			return nil, err
		}
	}
	if err := a.start(ctx); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Agent) start(ctx context.Context) error {
	binary := a.binary
	if binary == "" {
		var err error
		if binary, err = Build(ctx, "./cmd/nodefit"); err != nil {
			return err
		}
	}
	if err := a.Host.writeUptime(); err != nil {
		return err
	}
	command := slices.Concat(a.under, []string{binary}, a.args)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), a.env...)
	process, err := a.cluster.adopt(cmd, filepath.Join(a.dir, "nodefit.log"))
	if err != nil {
		return err
	}
	a.Process = process
	return a.Await(ctx, func(ctx context.Context) error {
		_, err := a.Get(ctx, "/healthz")
		return err
	})
}

// Restart stops the agent gracefully, unless it has ended, and starts it again.
func (a *Agent) Restart(ctx context.Context) error {
	select {
	case <-a.Done():
	default:
		if err := a.Stop(); err != nil {
			return err
		}
	}
	return a.start(ctx)
}

// RestartAs is Restart with another program from now on, as in an upgrade or a
// rollback. An empty path stands for this checkout's.
func (a *Agent) RestartAs(ctx context.Context, binary string) error {
	a.binary = binary
	return a.Restart(ctx)
}

// Reboot kills the agent, reboots its host and starts it again.
func (a *Agent) Reboot(ctx context.Context) error {
	a.Kill()
	if err := a.Host.Reboot(); err != nil {
		return err
	}
	return a.start(ctx)
}

// WriteConfig replaces the config file in one step.
func (a *Agent) WriteConfig(text string) error { return replaceFile(a.ConfigPath, text, a.dir) }

// Get returns a page such as "/metrics", with an error if its status is not 200.
func (a *Agent) Get(ctx context.Context, page string) (string, error) { return get(ctx, a.URL+page) }
