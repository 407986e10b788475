//go:build node

package node

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// tutorialBlock matches commands, and the output that the page shows right after them, if any.
var tutorialBlock = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?")

// tutorial follows docs/tutorial.md on the practice cluster, as a reader does after its first step.
func (c *cluster) tutorial(t *testing.T) {
	n := c.bootPracticeNode(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() { _ = c.forward(listener) }() // It ends when the listener is closed.
	env := c.writeReaderFiles(t, t.TempDir(), listener.Addr())
	dir := t.TempDir()
	require.NoError(t, os.Symlink(filepath.Join(c.checkout, "deploy"), filepath.Join(dir, "deploy")))
	defer c.helm(t, "uninstall", "nodefit", "--ignore-not-found") // so that a failure here spares the later tests
	before := n.await(t, func(node *corev1.Node) bool { return len(node.Spec.Taints) == 0 })

	_, page, _ := strings.Cut(read(t, c.checkout, "docs/tutorial.md"), "\n## 2. ")
	blocks := tutorialBlock.FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, blocks)
	require.Len(t, blocks, strings.Count(page, "```sh"))
	outputs := 0
	for _, block := range blocks {
		commands, shown := block[1], block[2]
		printed := runAsReader(t, env, dir, commands)
		if shown != "" {
			require.Regexp(t, excerptPattern(shown), oneSpaced(printed))
			outputs++
		}
	}
	require.Equal(t, strings.Count(page, "```text"), outputs, "each output must come right after its commands")

	after := n.current(t)
	assert.Equal(t, before.Labels, after.Labels)
	assert.Equal(t, before.Annotations, after.Annotations)
	assert.Equal(t, before.Spec, after.Spec)
	assert.ElementsMatch(t, conditionTypes(before), conditionTypes(after))
	for _, path := range []string{"var/lib/nodefit", "run/nodefit-drill"} {
		_, err := os.Lstat(filepath.Join(n.inside, path))
		assert.ErrorIs(t, err, os.ErrNotExist, path)
	}
	assert.NotContains(t, c.kubectl(t, "get", "leases,pods", "--all-namespaces", "--output=name"), "nodefit")
}

// runAsReader runs commands in a shell that has read the script env. All of them must succeed.
func runAsReader(t *testing.T, env, dir, commands string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-euc", ". \"$0\"\n"+commands, env)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=/usr/bin:/bin"}
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	t.Logf("%s\n%s", commands, out)
	require.NoError(t, err)
	return string(out)
}

// excerptPattern matches a text that has the excerpt's lines in their order. "..." stands for anything.
func excerptPattern(excerpt string) string {
	var pieces []string
	for piece := range strings.SplitSeq(strings.ReplaceAll(excerpt, "...", "\n"), "\n") {
		pieces = append(pieces, regexp.QuoteMeta(oneSpaced(piece)))
	}
	return strings.Join(pieces, ".*")
}

func oneSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }

func conditionTypes(node *corev1.Node) (types []corev1.NodeConditionType) {
	for _, condition := range node.Status.Conditions {
		types = append(types, condition.Type)
	}
	return types
}
