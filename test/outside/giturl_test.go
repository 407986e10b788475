package outside

import (
	"crypto/rand"
	"net/http"
	"net/http/cgi" //nolint:gosec // it runs git for this test alone
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
)

// The repository and the tag of the manual's examples.
const (
	manualRepository = "git.example.com/team/nodefit.git"
	manualTag        = "v0.2.0"
)

func TestTheManualsWaysFromAGitURL(t *testing.T) {
	// Building nodefit's own agent makes this test's cached result depend on all the sources.
	_, err := lab.Build(t.Context(), "./cmd/nodefit")
	require.NoError(t, err)
	page, err := os.ReadFile("../../docs/releasing.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## Install from a git URL")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1)
	require.Len(t, blocks, 2)

	// With the other modules in the cache, the user below needs nothing but the git server.
	shell(t, "../..", nil, "go mod download && go -C examples/raid mod download")
	repository, user := serveCheckout(t)
	cloneAndInstall := strings.ReplaceAll(blocks[0][1], manualRepository, repository)
	replaceAndBuild := strings.ReplaceAll(blocks[1][1], manualRepository, repository)

	t.Run("go install", func(t *testing.T) {
		dir := t.TempDir()
		shell(t, dir, append(user, "GOBIN="+dir), cloneAndInstall+"rm -rf nodefit")
		assert.Contains(t, shell(t, dir, nil, "./kubectl-nodefit --version"), " "+manualTag+"\n")
	})
	t.Run("a copy of the example", func(t *testing.T) {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(example)))
		shell(t, dir, user, replaceAndBuild)
		binary := filepath.Join(dir, "nodefit")
		version, _ := run(t, binary, "version")
		assert.Contains(t, version, "nodefit "+manualTag+" ")
		report, _ := run(t, binary, "check", "--replay", lab.NewHost(t, map[string]string{degraded: "1\n"}).Dir, "--probe", "raid")
		assert.Contains(t, report, "ArrayDegraded md0")

		bin := t.TempDir()
		shell(t, dir, append(user, "GOBIN="+bin), "go install -mod=mod -tags "+lab.BuildTags+" nodefit.io/nodefit/cmd/nodefit")
		assert.Contains(t, shell(t, bin, nil, "./nodefit version"), "nodefit "+manualTag+" ")
	})
}

// shell runs a script in a folder, with more variables than this process has, and returns its output.
func shell(t *testing.T, dir string, env []string, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, out)
	return string(out)
}

// serveCheckout tags a copy of the checkout, with its uncommitted changes, and serves it on loopback. It returns the
// repository's name, and the environment of a user who can reach that server and no other.
func serveCheckout(t *testing.T) (repository string, user []string) {
	t.Helper()
	git, served := need.Program(t, "git", "git"), t.TempDir()
	// The module cache is shared, since another would compile every dependency again. It never
	// fetches a version twice, so each run has a repository of a new name.
	host := "git-" + strings.ToLower(rand.Text()) + ".test"
	t.Cleanup(func() { forgetHost(t, host) })

	root, err := lab.Root()
	require.NoError(t, err)
	user = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	shell(t, root, append(user, "GIT_DIR="+filepath.Join(served, "nodefit.git"), "GIT_WORK_TREE="+root),
		"git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm release && git tag "+manualTag)

	server := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + served, "GIT_HTTP_EXPORT_ALL=1"},
	})
	t.Cleanup(server.Close)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a request for %s, which a user with only a git URL cannot count on", r.Host)
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(elsewhere.Close)

	return host + "/nodefit.git", append(user,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+server.URL+"/.insteadOf", "GIT_CONFIG_VALUE_0=https://"+host+"/",
		"GIT_ALLOW_PROTOCOL=http:https", "GOPRIVATE="+host, "GONOPROXY="+host, "GOPROXY=off", "GOSUMDB=off", "GOWORK=off",
		"GOFLAGS=-modcacherw -ldflags=-s", "CGO_ENABLED=0",
		"HTTPS_PROXY="+elsewhere.URL, "https_proxy="+elsewhere.URL, "HTTP_PROXY="+elsewhere.URL, "http_proxy="+elsewhere.URL,
		"NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1")
}

// forgetHost removes from the module cache what was fetched from a host.
func forgetHost(t *testing.T, host string) {
	out, err := exec.Command("go", "env", "GOMODCACHE").Output() //nolint:noctx // the test's context has ended
	require.NoError(t, err)
	cache := strings.TrimSpace(string(out))
	paths := []string{filepath.Join(cache, host), filepath.Join(cache, "cache/download", host)}
	// A clone's folder is named by a hash, and the file beside it has the URL.
	infos, _ := filepath.Glob(filepath.Join(cache, "cache/vcs/*.info"))
	for _, info := range infos {
		if url, _ := os.ReadFile(info); strings.Contains(string(url), host) {
			clone := strings.TrimSuffix(info, ".info")
			paths = append(paths, clone, clone+".lock", info)
		}
	}
	for _, path := range paths {
		assert.NoError(t, os.RemoveAll(path))
	}
}
