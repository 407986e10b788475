package services

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/dial"
	"nodefit.io/nodefit/probes/internal/failed"
	"nodefit.io/nodefit/probes/internal/kubelet"
)

const healthzTimeout = 5 * time.Second

type health string

const (
	healthy   health = "healthy"
	unhealthy health = "unhealthy"
	// silent means that no kubelet answered on this port. It may be dead, or listen on another.
	silent health = "silent"
	// inaccessible means that the agent lacks the privilege or resources to ask.
	inaccessible health = "hidden"
	off          health = "off"
)

// healthz is the answer of the kubelet's health endpoint, as a capture records it.
type healthz struct {
	Health  health `json:"health"`
	Address string `json:"address,omitempty"`
	Problem string `json:"problem,omitempty"`
}

func (p *probe) askKubelet(ctx context.Context, layout kubelet.Layout) (healthz, error) {
	ask := func() (healthz, error) {
		endpoint := cmp.Or(p.config.KubeletHealthz, p.healthz)
		var settingsErr error
		if endpoint == "" {
			var settings kubelet.Settings
			settings, _, settingsErr = layout.Settings(p.host) // without them, the kubelet's default is the best guess
			endpoint = settings.Healthz()
		}
		answer := getHealthz(ctx, p.host, endpoint)
		p.healthz = ""
		if answer.Health == healthy {
			p.healthz = endpoint
		}
		if answer.Health == silent {
			return answer, failed.Read(settingsErr) // the kubelet may listen elsewhere
		}
		return answer, nil
	}
	answer, err := host.Ask(p.host, "kubelet-healthz", ask)
	if errors.Is(err, host.ErrNotRecorded) && p.config.KubeletHealthz != "" {
		return ask()
	}
	return answer, err
}

func getHealthz(ctx context.Context, h *host.Host, endpoint string) healthz {
	u, err := url.Parse(endpoint)
	if err != nil || endpoint == "" {
		return healthz{Health: off, Problem: "the kubelet's config switches its health endpoint off"}
	}
	ctx, cancel := context.WithTimeout(ctx, healthzTimeout)
	defer cancel()
	// A kubelet's serving certificate is usually self-signed, and we send nothing.
	resp, err := dial.Get(ctx, h, dial.Request{URL: endpoint, TLS: &tls.Config{InsecureSkipVerify: true}})
	return healthzOf(u.Host, resp, err)
}

func healthzOf(address string, resp dial.Response, err error) healthz {
	switch {
	case dial.Hindered(err):
		return healthz{inaccessible, address, err.Error()}
	case errors.Is(err, dial.ErrTimeout):
		return healthz{unhealthy, address, err.Error()}
	case err != nil:
		return healthz{silent, address, err.Error()}
	case resp.OK():
		return healthz{healthy, address, ""}
	}
	problem := fmt.Sprintf("%s answers with status %d", address, resp.Status)
	if resp.Status < http.StatusInternalServerError {
		return healthz{silent, address, problem}
	}
	if names := failedChecks(string(resp.Body)); len(names) > 0 {
		problem += "; failed checks: " + strings.Join(names, ", ")
	}
	return healthz{unhealthy, address, problem}
}

// failedChecks returns the names in lines like "[-]syncloop failed: reason withheld".
func failedChecks(body string) (names []string) {
	for line := range strings.Lines(body) {
		if rest, ok := strings.CutPrefix(line, "[-]"); ok {
			name, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			names = append(names, name)
		}
	}
	return names
}
