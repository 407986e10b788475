// Prepare builds the named tools of the cluster lab, or by default those that
// "make test" needs, and prints their paths. The name "first-release" stands for
// nodefit's own first release. The tests would build them too, but "go test"
// hides the progress and gives up after ten minutes.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"nodefit.io/nodefit/test/lab"
)

const firstRelease = "first-release"

func main() {
	names := os.Args[1:]
	if len(names) == 0 {
		names = []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl", firstRelease}
	}
	for _, name := range names {
		switch path, err := build(context.Background(), name); {
		case errors.Is(err, lab.ErrNoHistory): // the tests that need it will skip, or fail in CI
			fmt.Fprintln(os.Stderr, "prepare: the first release is left out, since it needs", err)
		case err != nil:
			fmt.Fprintln(os.Stderr, "prepare:", err)
			os.Exit(1)
		default:
			fmt.Println(path)
		}
	}
}

func build(ctx context.Context, name string) (path string, err error) {
	if name == firstRelease {
		first, err := lab.BuildFirstRelease(ctx)
		return first.Agent, err
	}
	return lab.Tool(ctx, name)
}
