package controller

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/test/lab"
)

var (
	cluster *lab.Cluster
	binary  string
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "16"); err != nil {
		log.Fatal(err)
	}
	if err := run(context.Background(), m); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, m *testing.M) (err error) {
	for _, program := range []string{"./cmd/nodefit", "./cmd/kubectl-nodefit"} {
		if _, err = lab.Build(ctx, program); err != nil {
			return err
		}
	}
	if binary, err = lab.Build(ctx, "./cmd/nodefit-controller"); err != nil {
		return err
	}
	if cluster, err = lab.Start(ctx, lab.Options{NoScheduler: true, Audit: true}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	m.Run()
	return nil
}

// newNamespace makes a namespace, so that a test has a leader's Lease and a budget of its own.
func newNamespace(t testing.TB) string {
	t.Helper()
	namespace, err := cluster.Client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	return namespace.Name
}

// awaitMetric waits for a line of the metrics, which is given without "nodefit_controller_".
func awaitMetric(t testing.TB, c *lab.Controller, line string) {
	t.Helper()
	require.NoError(t, c.Await(t.Context(), func(ctx context.Context) error {
		page, err := c.Get(ctx, "/metrics")
		if err != nil || strings.Contains(page, "\nnodefit_controller_"+line+"\n") {
			return err
		}
		var ours string
		for line := range strings.Lines(page) {
			if strings.HasPrefix(line, "nodefit_") {
				ours += line
			}
		}
		return fmt.Errorf("no %q among:\n%s", line, ours)
	}))
}
