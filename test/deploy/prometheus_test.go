package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/reporter"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
)

const (
	alertsFile           = chart + "/files/alerts.yaml"
	controllerAlertsFile = chart + "/files/controller-alerts.yaml"
	dashboardFile        = chart + "/files/dashboard.json"
)

func TestAlertsPassTheirUnitTests(t *testing.T) {
	promtool := need.Program(t, "promtool", "prometheus")
	for rules, tests := range map[string]string{alertsFile: "testdata/alerts_test.yaml", controllerAlertsFile: "testdata/controller-alerts_test.yaml"} {
		run(t, promtool, "check", "rules", "--lint-fatal", rules)
		run(t, promtool, "test", "rules", tests)
		for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, rules), -1) {
			assert.Contains(t, read(t, tests), alert[1], "it has no test")
			assert.Contains(t, read(t, "../../docs/monitoring.md"), alert[1], "it is not in the manual")
		}
	}
}

func TestAlertsAndPanelsNameOnlyMetricsThatExist(t *testing.T) {
	for _, name := range regexp.MustCompile(`\bnodefit_(\w+)`).FindAllStringSubmatch(read(t, alertsFile)+read(t, dashboardFile), -1) {
		assert.True(t, slices.ContainsFunc(reporter.Series(), func(m *probes.Metric) bool { return m.Name == name[1] }), name[0])
	}
}

func TestTheOperatorsObjectsFollowTheValues(t *testing.T) {
	manifests := render(t, `
config: {taints: {pendingPrefix: example.com/wait}}
metrics: {podMonitor: {enabled: true, labels: {release: kps}}, prometheusRule: {enabled: true}}`)
	assert.Equal(t, "kps", find[metav1.PartialObjectMetadata](t, manifests, "PodMonitor").Labels["release"])
	rules := find[struct{ Spec json.RawMessage }](t, manifests, "PrometheusRule").Spec
	assert.YAMLEq(t, strings.ReplaceAll(read(t, alertsFile), "readiness.k8s.io/nodefit", "example.com/wait"), string(rules))
}

func TestPrometheusScrapesAnAgent(t *testing.T) {
	prometheus, promtool := need.Program(t, "prometheus", "prometheus"), need.Program(t, "promtool", "prometheus")
	c := lab.New(t, lab.Options{NoScheduler: true})
	require.NoError(t, c.AddNode(t.Context(), lab.Node("a", nil)))
	host := lab.NewHost(t, nil)
	require.NoError(t, hosts.NVIDIA().Write(host.Dir))
	require.NoError(t, host.Log(0, lockup))
	// In a cluster of one, the default budget has no room.
	agent := c.NewAgent(t, lab.AgentOptions{Node: "a", Host: host, Config: "mode: enforce"})
	awaitNode(t, c, "a", func(n *corev1.Node) bool { return n.Labels["nodefit.io/gate.system"] == "closed" })

	server := startPrometheus(t, prometheus, strings.TrimPrefix(agent.URL, "http://"))
	hasData := func(t *testing.T, query string) {
		await(t, func(ctx context.Context) error { return answers(ctx, server, query) })
	}
	t.Run("alerts see the fault", func(t *testing.T) {
		hasData(t, `ALERTS{alertname="NodefitProbeFailing", node="a", probe="kernel"}`)
		hasData(t, `ALERTS{alertname="NodefitBudgetSpent", gate="system"}`)
	})
	t.Run("promtool passes the metrics", func(t *testing.T) {
		page, err := agent.Get(t.Context(), "/metrics")
		require.NoError(t, err)
		_, err = output(exec.CommandContext(t.Context(), promtool, "check", "metrics"), page)
		assert.NoError(t, err)
		t.Logf("%d series", strings.Count(page, "\n")-strings.Count(page, "# HELP")-strings.Count(page, "# TYPE"))
	})
	var dashboard struct {
		Panels []struct {
			Title, Type string
			Targets     []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		assert.Equal(t, panel.Type == "row", len(panel.Targets) == 0, panel.Title)
		for _, target := range panel.Targets {
			t.Run("panel "+panel.Title, func(t *testing.T) {
				hasData(t, strings.NewReplacer("$node", "a", "$__rate_interval", "5m").Replace(target.Expr))
			})
		}
	}
}

// startPrometheus returns its URL.
func startPrometheus(t *testing.T, program, target string) string {
	dir := t.TempDir()
	rules, err := filepath.Abs(alertsFile)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), fmt.Appendf(nil, `
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [%q]
scrape_configs: [{job_name: nodefit, static_configs: [{targets: [%q], labels: {node: a}}]}]
`, rules, target), 0o644))
	port, err := lab.FreePort()
	require.NoError(t, err)
	address := fmt.Sprintf("127.0.0.1:%d", port)
	cmd := exec.Command(program, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	cmd.Dir = dir
	process, err := lab.StartProcess(cmd, filepath.Join(dir, "log"))
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	require.NoError(t, process.Await(t.Context(), func(ctx context.Context) error { return answers(ctx, "http://"+address, "up == 1") }))
	return "http://" + address
}

// answers fails unless a query returns data.
func answers(ctx context.Context, server, query string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server+"/api/v1/query?query="+url.QueryEscape(query), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []json.RawMessage }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || len(answer.Data.Result) > 0 {
		return err
	}
	return fmt.Errorf("%s: no data %s", query, answer.Error)
}
