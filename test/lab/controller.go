package lab

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// ControllerOptions shape a controller. None is required.
type ControllerOptions struct {
	Config string            // the text of its config file
	Files  map[string]string // the text of more files, by their paths from the config's folder

	// As is who the controller is to the API server. The default is an
	// administrator named "nodefit-controller".
	As *Access

	// Namespace must exist. The default is kube-system, as for an agent.
	Namespace string

	Env []string // added to this process's
}

// A Controller is the real nodefit-controller. Its log, address and config last across restarts.
type Controller struct {
	*Process // the latest run

	Username   string // as in Requests
	Namespace  string
	URL        string // such as http://127.0.0.1:21000
	ConfigPath string

	cluster   *Cluster
	dir       string
	args, env []string
}

// StartController starts a controller and waits until it is ready. It may not lead yet: see AwaitLeading.
func (c *Cluster) StartController(ctx context.Context, options ControllerOptions) (*Controller, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	if options.As == nil {
		if options.As, err = c.User(nodeapi.ControllerName, "system:masters"); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp(c.Dir, "controller-")
	if err != nil {
		return nil, err
	}
	ctl := &Controller{
		Username:   options.As.Username,
		Namespace:  cmp.Or(options.Namespace, metav1.NamespaceSystem),
		URL:        "http://" + loopback(port),
		ConfigPath: filepath.Join(dir, "config", "controller.yaml"),
		cluster:    c,
		dir:        dir,
		env:        options.Env,
	}
	ctl.args = []string{"--kubeconfig", options.As.Kubeconfig, "--config", ctl.ConfigPath, "--namespace", ctl.Namespace, "--listen", loopback(port)}
	err = ctl.WriteConfig(options.Config)
	for name, text := range options.Files {
		err = errors.Join(err, ctl.WriteFile(name, text))
	}
	if err != nil {
		return nil, err
	}
	if err := ctl.start(ctx); err != nil {
		return nil, err
	}
	return ctl, nil
}

func (c *Controller) start(ctx context.Context) error {
	binary, err := Build(ctx, "./cmd/nodefit-controller")
	if err != nil {
		return err
	}
	cmd := exec.Command(binary, c.args...)
	cmd.Env = append(os.Environ(), c.env...)
	process, err := c.cluster.adopt(cmd, filepath.Join(c.dir, "controller.log"))
	if err != nil {
		return err
	}
	c.Process = process
	return c.Await(ctx, func(ctx context.Context) error {
		_, err := c.Get(ctx, "/readyz")
		return err
	})
}

// Restart stops the controller gracefully, unless it has ended, and starts it again.
func (c *Controller) Restart(ctx context.Context) error {
	select {
	case <-c.Done():
	default:
		if err := c.Stop(); err != nil {
			return err
		}
	}
	return c.start(ctx)
}

// AwaitLeading waits until this replica holds the leader's Lease.
func (c *Controller) AwaitLeading(ctx context.Context) error {
	return c.Await(ctx, func(ctx context.Context) error {
		page, err := c.Get(ctx, "/metrics")
		if err == nil && !strings.Contains(page, "\nnodefit_controller_leader 1\n") {
			return errors.New("it does not lead")
		}
		return err
	})
}

// WriteConfig replaces the config file. The controller reads it when it next starts.
func (c *Controller) WriteConfig(text string) error {
	return c.WriteFile(filepath.Base(c.ConfigPath), text)
}

// WriteFile replaces a file in one step. Its name is a path from the config's folder.
func (c *Controller) WriteFile(name, text string) error {
	path := filepath.Join(filepath.Dir(c.ConfigPath), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return replaceFile(path, text, c.dir)
}

// Get returns a page such as "/metrics", with an error if its status is not 200.
func (c *Controller) Get(ctx context.Context, page string) (string, error) {
	return get(ctx, c.URL+page)
}
