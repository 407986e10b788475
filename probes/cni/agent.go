package cni

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"syscall"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/dial"
	"nodefit.io/nodefit/probes/internal/failed"
)

const (
	agentTimeout = 3 * time.Second
	podsTimeout  = 2 * time.Second
)

type health string

const (
	healthy   health = "healthy"
	unhealthy health = "unhealthy"
	// silent means that the daemon did not answer at this endpoint. It may be dead,
	// or its endpoint may have been moved or switched off.
	silent health = "silent"
	// inaccessible means that nodefit lacks the mount or privilege to ask.
	inaccessible health = "hidden"
)

// answer is what a daemon's endpoint said, as a capture records it.
type answer struct {
	Health  health `json:"health"`
	Problem string `json:"problem,omitempty"`
}

// A daemon is what a check learnt of the daemon behind one plugin.
type daemon struct {
	plugin string
	// configured says that the endpoint comes from the user's config, so it must answer.
	configured bool
	// notReady is the reason to give if it is down.
	notReady *probes.Reason
	answer
	err error

	// The rest is only looked up for a daemon that gives no answer.
	podsRead bool
	// pod is "namespace/daemonset", or empty if the node has no such pod.
	pod      string
	podReady bool
}

// askDaemons asks the daemons of those plugins of the network that have one.
func (p *probe) askDaemons(ctx context.Context, n network) (daemons []daemon) {
	for _, plugin := range slices.Compact(slices.Sorted(slices.Values(n.chain))) {
		t := plugins[plugin]
		t.agent.Connect = cmp.Or(n.sockets[plugin], t.agent.Connect)
		own, configured := p.config.Agents[plugin]
		if configured {
			t.agent, t.olderAgent, t.notReady = own, agentSettings{}, nil
		}
		d := daemon{plugin: plugin, configured: configured, notReady: cmp.Or(t.notReady, agentNotReady)}
		switch {
		case t.agent.endpoint() != "":
			ask := func() (answer, error) { return askEitherAgent(ctx, p.host, t) }
			d.answer, d.err = host.Ask(p.host, path.Join("cni", url.PathEscape(plugin)), ask)
			if errors.Is(d.err, host.ErrNotRecorded) && configured {
				d.answer, d.err = ask()
			}
		case len(t.agent.DaemonSets) > 0:
			d.answer = answer{inaccessible, "no endpoint is set, and the node's pods cannot be listed"}
		default:
			continue
		}
		if d.Health == silent || d.Health == inaccessible {
			p.findPod(ctx, &d, t.agent.DaemonSets)
		}
		daemons = append(daemons, d)
	}
	return daemons
}

// findPod looks for the daemon's pod. That starts a watch of the node's pods on the API server, so
// it is done only if the daemon gives no answer.
func (p *probe) findPod(ctx context.Context, d *daemon, daemonSets []string) {
	if p.cluster == nil || len(daemonSets) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, podsTimeout)
	defer cancel()
	pods, err := p.cluster.Pods(ctx)
	d.podsRead = err == nil
	if d.podsRead {
		p.needPods()
	}
	for _, pod := range pods {
		if slices.Contains(daemonSets, pod.DaemonSet) && !d.podReady {
			d.pod, d.podReady = pod.Namespace+"/"+pod.DaemonSet, pod.Ready
		}
	}
}

// askEitherAgent also asks where an older release of the daemon would listen. The node may have
// been upgraded or rolled back, so one healthy answer is enough, and silence at one endpoint says
// nothing if the other cannot be asked.
func askEitherAgent(ctx context.Context, h *host.Host, t traits) (answer, error) {
	current, err := askAgent(ctx, h, t.agent, t.header)
	if err != nil || current.Health == healthy || t.olderAgent.endpoint() == "" {
		return current, err
	}
	older, err := askAgent(ctx, h, t.olderAgent, t.header)
	mostTelling := []health{healthy, unhealthy, inaccessible, silent}
	if slices.Index(mostTelling, older.Health) < slices.Index(mostTelling, current.Health) {
		return older, err
	}
	return current, err
}

// askAgent returns an error only if it fails to read the file that the daemon writes.
func askAgent(ctx context.Context, h *host.Host, agent agentSettings, header http.Header) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	a := answer{Health: healthy}
	var err error
	switch {
	case agent.HTTP != "":
		a, err = askHTTP(ctx, h, agent.HTTP, header)
	case agent.GRPC != "":
		a, err = askGRPC(ctx, h, agent.GRPC)
	case agent.Connect != "":
		err = dial.Accepts(ctx, h, agent.Connect)
	default:
		if _, err = h.Stat(agent.File); failed.Read(err) != nil {
			return answer{}, err
		}
	}
	address := cmp.Or(agent.GRPC, agent.Connect, agent.File)
	_, isFile := dial.SocketPath(address)
	switch {
	case err == nil:
		return a, nil
	case dial.Hidden(h, address, err):
		return answer{inaccessible, err.Error()}, nil
	case isFile && errors.Is(err, syscall.ECONNREFUSED):
		return answer{unhealthy, err.Error()}, nil // the daemon made this socket, and has died
	}
	return answer{silent, err.Error()}, nil
}

func askHTTP(ctx context.Context, h *host.Host, endpoint string, header http.Header) (answer, error) {
	// As with the kubelet's probes, the certificate is not checked: we send nothing.
	resp, err := dial.Get(ctx, h, dial.Request{URL: endpoint, Header: header, TLS: &tls.Config{InsecureSkipVerify: true}})
	if err != nil || resp.OK() {
		return answer{Health: healthy}, err
	}
	problem := fmt.Sprintf("its health endpoint answers with status %d", resp.Status)
	if resp.Status < http.StatusInternalServerError {
		return answer{silent, problem}, nil // some other program has the port
	}
	return answer{unhealthy, problem}, nil
}

func askGRPC(ctx context.Context, h *host.Host, address string) (answer, error) {
	status, err := dial.GRPCHealth(ctx, h, address, nil, "")
	if status != dial.Serving {
		return answer{unhealthy, "its health service answers " + string(status)}, err
	}
	return answer{Health: healthy}, err
}
