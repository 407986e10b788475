package lab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"time"
)

// toolPackages are the tools that the module test/tools pins.
var toolPackages = map[string]string{
	"etcd":                    "go.etcd.io/etcd/server/v3",
	"kube-apiserver":          "k8s.io/kubernetes/cmd/kube-apiserver",
	"kube-controller-manager": "k8s.io/kubernetes/cmd/kube-controller-manager",
	"kube-scheduler":          "k8s.io/kubernetes/cmd/kube-scheduler",
	"kubectl":                 "k8s.io/kubernetes/cmd/kubectl",
	"kubelet":                 "k8s.io/kubernetes/cmd/kubelet",
}

// Tool returns the path of etcd, kube-apiserver, kube-scheduler,
// kube-controller-manager, kubelet or kubectl. One that the folder named by
// KUBEBUILDER_ASSETS lacks is built on first need, which can take minutes, and
// kept in the user's cache folder.
func Tool(ctx context.Context, name string) (string, error) {
	pkg, ok := toolPackages[name]
	if !ok {
		return "", fmt.Errorf("the lab has no tool named %q", name)
	}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if _, err := os.Stat(assets); err != nil {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS: %w", err)
		}
		if path := filepath.Join(assets, name); exists(path) {
			return filepath.Abs(path)
		}
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	module := filepath.Join(root, "test", "tools")
	release, err := pinnedRelease(module)
	if err != nil {
		return "", err
	}
	return Cached(ctx, filepath.Join(release.version, name), func(path string) error {
		cmd := goBuild(ctx, module, "-v", "-trimpath", "-ldflags", release.ldflags(), "-o", path, pkg)
		return runWithProgress(cmd, name)
	})
}

// Cached returns the path of a file or folder in nodefit's part of the user's
// cache folder. If it is not there, create makes it at the path it is given.
// Of several processes that want it one does the work, and none sees half of it.
func Cached(ctx context.Context, name string, create func(path string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "nodefit", name)
	if exists(path) {
		return path, nil
	}
	// One lock for the folder: the tools share most of their packages, and two
	// builds at once would compile them twice.
	lock, err := lockDir(ctx, filepath.Dir(path))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if exists(path) {
		return path, nil
	}
	partial := path + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := create(partial); err != nil {
		return "", err
	}
	return path, os.Rename(partial, path)
}

type kubernetesRelease struct{ version, major, minor string }

func pinnedRelease(module string) (kubernetesRelease, error) {
	path := filepath.Join(module, "go.mod")
	text, err := os.ReadFile(path)
	if err != nil {
		return kubernetesRelease{}, err
	}
	m := regexp.MustCompile(`k8s\.io/kubernetes (v(\d+)\.(\d+)\S+)`).FindStringSubmatch(string(text))
	if m == nil {
		return kubernetesRelease{}, fmt.Errorf("%s does not require k8s.io/kubernetes", path)
	}
	return kubernetesRelease{version: m[1], major: m[2], minor: m[3]}, nil
}

// ldflags stamps the version, without which the components call themselves v0.0.0.
func (r kubernetesRelease) ldflags() string {
	flags := "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%s -X %[1]s.gitMajor=%s -X %[1]s.gitMinor=%s", pkg, r.version, r.major, r.minor)
	}
	return flags
}

// runWithProgress runs a "go build -v", which prints a line for each module it
// fetches and each package it compiles.
func runWithProgress(cmd *exec.Cmd, name string) error {
	fmt.Fprintf(os.Stderr, "lab: building %s, once; from a cold cache this takes minutes\n", name)
	var out lineCounter
	cmd.Stdout, cmd.Stderr = &out, &out
	start := time.Now()
	done := make(chan error)
	go func() { done <- cmd.Run() }()
	for tick := time.Tick(20 * time.Second); ; {
		select {
		case <-tick:
			fmt.Fprintf(os.Stderr, "lab: %s: %d packages after %s\n", name, out.lines.Load(), time.Since(start).Round(time.Second))
		case err := <-done:
			if err != nil {
				return fmt.Errorf("building %s: %w\n%s", name, err, tail(out.text.String()))
			}
			fmt.Fprintf(os.Stderr, "lab: built %s in %s\n", name, time.Since(start).Round(time.Second))
			return nil
		}
	}
}

type lineCounter struct {
	text  bytes.Buffer
	lines atomic.Int64
}

func (c *lineCounter) Write(p []byte) (int, error) {
	c.lines.Add(int64(bytes.Count(p, []byte("\n"))))
	return c.text.Write(p)
}
