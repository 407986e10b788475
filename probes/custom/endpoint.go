package custom

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/dial"
	"nodefit.io/nodefit/probes/internal/setting"
)

// An endpointCheck fails when ask returns an error. It calls ask even on a replayed host, because
// the user named the address in the config.
type endpointCheck struct {
	reason  *probes.Reason
	subject string
	ask     func(context.Context) error
}

func (c *endpointCheck) Check(ctx context.Context, _ probes.Request) (probes.Result, error) {
	err := c.ask(ctx)
	if err == nil || dial.Hindered(err) {
		return probes.Result{}, err // the agent's trouble, not the server's
	}
	// The error starts with the server's name. Drop that, since it is the finding's subject.
	return found(c.reason.On(c.subject, "%s", strings.TrimPrefix(err.Error(), c.subject+": "))), nil
}

// httpSettings describe a check that passes when a GET is answered with a status from 200 to 399.
type httpSettings struct {
	URL string `yaml:"url"`
	// Socket is a unix socket on the host to connect to in place of the URL's host.
	Socket  string            `yaml:"socket,omitempty"`
	Headers map[string]string `yaml:"headers,omitempty"`
	// Verify checks an https server's certificate, which a kubelet's probe does not.
	Verify bool `yaml:"verify,omitempty"`
}

// Validate checks the settings. It quotes neither the URL nor a header: they may hold secrets.
func (h *httpSettings) Validate() error {
	if err := dial.ValidateURL(h.URL); err != nil {
		return probes.Invalid("url", "%v", err)
	}
	for name, value := range h.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return probes.Invalid("headers", "holds a name or value that HTTP does not allow")
		}
	}
	return setting.OptionalPath("socket", h.Socket)
}

func (*httpSettings) reasons() []probes.Reason { return []probes.Reason{*endpointFailed} }

func (h *httpSettings) build(env probes.Env, reasons []*probes.Reason) probes.Probe {
	request := dial.Request{URL: h.URL, Socket: h.Socket, Header: http.Header{}, TLS: &tls.Config{InsecureSkipVerify: !h.Verify}}
	for name, value := range h.Headers {
		request.Header.Set(name, value)
	}
	// Only the server is ever named. The rest of a URL may hold a token, and a body may repeat it.
	u, _ := url.Parse(h.URL) // it is valid
	server := cmp.Or(h.Socket, u.Host)
	return &endpointCheck{reasons[0], server, func(ctx context.Context) error {
		response, err := dial.Get(ctx, env.Host, request)
		if err == nil && !response.OK() {
			status := fmt.Sprint(response.Status, " ", http.StatusText(response.Status))
			return fmt.Errorf("answers %s", strings.TrimSpace(status))
		}
		return err
	}}
}

// tcpSettings describe a check that passes when a connection is accepted.
type tcpSettings struct {
	// Address is host:port, or the path of a unix socket on the host.
	Address string `yaml:"address"`
}

// Validate checks the settings.
func (t *tcpSettings) Validate() error { return validAddress(t.Address) }

func (*tcpSettings) reasons() []probes.Reason { return []probes.Reason{*endpointFailed} }

func (t *tcpSettings) build(env probes.Env, reasons []*probes.Reason) probes.Probe {
	return &endpointCheck{reasons[0], t.Address, func(ctx context.Context) error {
		return dial.Accepts(ctx, env.Host, t.Address)
	}}
}

// grpcSettings describe a check that passes when the standard health service answers SERVING.
type grpcSettings struct {
	// Address is host:port, or the path of a unix socket on the host.
	Address string `yaml:"address"`
	// Service is the one to ask about. Empty means the server as a whole.
	Service string `yaml:"service,omitempty"`
	// TLS connects with TLS, without checking the certificate.
	TLS bool `yaml:"tls,omitempty"`
}

// Validate checks the settings.
func (g *grpcSettings) Validate() error { return validAddress(g.Address) }

func (*grpcSettings) reasons() []probes.Reason { return []probes.Reason{*endpointFailed} }

func (g *grpcSettings) build(env probes.Env, reasons []*probes.Reason) probes.Probe {
	var security *tls.Config
	if g.TLS {
		security = &tls.Config{InsecureSkipVerify: true}
	}
	subject := strings.TrimSpace(g.Address + " " + g.Service)
	return &endpointCheck{reasons[0], subject, func(ctx context.Context) error {
		status, err := dial.GRPCHealth(ctx, env.Host, g.Address, security, g.Service)
		if err == nil && status != dial.Serving {
			return fmt.Errorf("answers %s", status)
		}
		return err
	}}
}

func validAddress(address string) error {
	if err := dial.Validate(address); err != nil {
		return probes.Invalid("address", "%v", err)
	}
	return nil
}
