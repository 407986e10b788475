package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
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

	"nodefit.io/nodefit/config"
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

// The controller's series are looked for in a running one.
func TestAlertsNameOnlyMetricsThatExist(t *testing.T) {
	for _, name := range regexp.MustCompile(`\bnodefit_(\w+)`).FindAllStringSubmatch(read(t, alertsFile), -1) {
		assert.True(t, slices.ContainsFunc(reporter.Series(), func(m *probes.Metric) bool { return m.Name == name[1] }), name[0])
	}
}

func TestEveryAlertLinksToYourCopyOfTheRunbooks(t *testing.T) {
	const yours = "https://example.com/manual/runbooks.md"
	const values = "metrics: {prometheusRule: {enabled: true, runbookURL: " + yours + "}}\n"
	type rule struct{ Spec json.RawMessage }
	for file, rules := range map[string]rule{
		alertsFile:           find[rule](t, render(t, values), "PrometheusRule"),
		controllerAlertsFile: findControllers[rule](t, render(t, values+"controller: {enabled: true}"), "PrometheusRule")[0],
	} {
		assert.Equal(t, strings.Count(read(t, file), "- alert:"), strings.Count(string(rules.Spec), yours+"#"), file)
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

// busyController has every job switched on, and so every metric. It selects no node to test.
var busyController = lab.ControllerOptions{
	Config: "repair: {enabled: true}\nacceptance: {enabled: true, selector: none, tests: {own: {job: job.yaml}}}",
	Files:  map[string]string{"job.yaml": "{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {containers: [{name: test, image: test}]}}}}"},
}

func TestPrometheusScrapesAnAgentAndTheController(t *testing.T) {
	prometheus, promtool := need.Program(t, "prometheus", "prometheus"), need.Program(t, "promtool", "prometheus")
	c := lab.New(t, lab.Options{NoScheduler: true})
	require.NoError(t, c.AddNode(t.Context(), lab.Node("a", nil)))
	host := lab.NewHost(t, nil)
	require.NoError(t, hosts.NVIDIA().Write(host.Dir))
	require.NoError(t, host.Log(0, lockup))
	// In a cluster of one, the default budget has no room.
	agent := c.NewAgent(t, lab.AgentOptions{Node: "a", Host: host, Config: "mode: enforce\nacceptance: {enabled: true}"})
	awaitNode(t, c, "a", func(n *corev1.Node) bool { return n.Labels["nodefit.io/gate.system"] == "closed" })

	page, err := agent.Get(t.Context(), "/metrics")
	require.NoError(t, err)
	controller := c.NewController(t, busyController)
	require.NoError(t, controller.AwaitLeading(t.Context()))

	server := startPrometheus(t, prometheus, agent.URL, serveOtherHardware(t, page), controller.URL)
	hasData := func(t *testing.T, query string) {
		await(t, func(ctx context.Context) error { return answers(ctx, server, query) })
	}
	t.Run("alerts see the fault", func(t *testing.T) {
		hasData(t, `ALERTS{alertname="NodefitProbeFailing", node="a", probe="kernel"}`)
		hasData(t, `ALERTS{alertname="NodefitBudgetSpent", gate="system"}`)
	})
	t.Run("promtool passes the metrics", func(t *testing.T) {
		_, err := output(exec.CommandContext(t.Context(), promtool, "check", "metrics"), page)
		assert.NoError(t, err)
		t.Logf("%d series", strings.Count(page, "\n")-strings.Count(page, "# HELP")-strings.Count(page, "# TYPE"))
	})
	for _, panel := range readDashboard(t) {
		for _, target := range panel.Targets {
			t.Run("panel "+panel.Title, func(t *testing.T) {
				query := strings.NewReplacer("$node", "a", "$__rate_interval", "5m").Replace(target.Expr)
				for _, label := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
					// This keeps only the series that have the label.
					query = fmt.Sprintf(`(%s) unless on (%s) vector(0)`, query, label[1])
				}
				hasData(t, query)
			})
		}
	}
}

// serveOtherHardware stands in for the parts and the faults that the agent's host lacks. It serves one
// series, with the labels that its probe declares, of each probe's metric that is not on the agent's page.
func serveOtherHardware(t *testing.T, agentsPage string) string {
	var page strings.Builder
	for _, d := range config.Builtins() {
		for _, m := range d.Metrics {
			if !strings.Contains(agentsPage, "# TYPE nodefit_"+m.Name+" ") {
				var labels []string
				for _, label := range m.Labels {
					labels = append(labels, label+`="x"`)
				}
				fmt.Fprintf(&page, "nodefit_%s{%s} 1\n", m.Name, strings.Join(labels, ","))
			}
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprint(w, page.String())
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// startPrometheus scrapes the URLs as if they were all on node a, and returns its own.
func startPrometheus(t *testing.T, program string, urls ...string) string {
	targets := strings.ReplaceAll(strings.Join(urls, ", "), "http://", "")
	dir := t.TempDir()
	rules, err := filepath.Abs(alertsFile)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), fmt.Appendf(nil, `
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [%q]
scrape_configs: [{job_name: nodefit, static_configs: [{targets: [%s], labels: {node: a}}]}]
`, rules, targets), 0o644))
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
