package deploy

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/config"
)

// A panel is one of the dashboard's. A row that is folded holds its own panels.
type panel struct {
	ID          int
	Title, Type string
	Targets     []struct{ Expr, LegendFormat string }
	Panels      []panel
}

var legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)

// readDashboard returns every row and every panel.
func readDashboard(t *testing.T) (all []panel) {
	t.Helper()
	var dashboard panel
	require.NoError(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	for _, p := range dashboard.Panels {
		all = append(append(all, p), p.Panels...)
	}
	require.NotEmpty(t, all)
	return all
}

func TestEachPanelHasAQueryAndAnIDOfItsOwn(t *testing.T) {
	titles := map[int]string{}
	for _, p := range readDashboard(t) {
		assert.Equal(t, p.Type == "row", len(p.Targets) == 0, p.Title)
		assert.Empty(t, titles[p.ID], "it has the id of %q", p.Title)
		titles[p.ID] = p.Title
	}
}

func TestTheDashboardShowsEveryProbeAndAllThatTheControllerAlertsOn(t *testing.T) {
	dashboard := read(t, dashboardFile)
	for _, d := range config.Builtins() {
		assert.True(t, len(d.Metrics) == 0 || strings.Contains(dashboard, "nodefit_"+d.Name+"_"), "no panel shows the %s probe", d.Name)
	}
	for _, metric := range regexp.MustCompile(`nodefit_controller_\w+`).FindAllString(read(t, controllerAlertsFile), -1) {
		assert.True(t, strings.Contains(dashboard, metric), "no panel shows %s", metric)
	}
}
