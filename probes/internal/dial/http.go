package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"nodefit.io/nodefit/probes/host"
)

const (
	userAgent    = "nodefit"
	maxBody      = 10 << 10 // what the kubelet reads of a probe's answer
	maxHeader    = 64 << 10
	maxRedirects = 10
)

// A Request is an HTTP GET.
type Request struct {
	URL string
	// Socket, if set, is the unix socket to connect to in place of the URL's host.
	Socket string
	// Header may include Host.
	Header http.Header
	// TLS is for https. Nil verifies the server against the system's roots.
	TLS *tls.Config
}

// A Response is the status and the first 10 KiB of the body.
type Response struct {
	Status int
	Body   []byte
}

// OK reports whether a kubelet's probe would pass with this response.
func (r Response) OK() bool { return r.Status >= http.StatusOK && r.Status < http.StatusBadRequest }

// Get makes the request. Like the kubelet, it follows redirects on the same host
// and returns any other as it is. Errors name the server, never the rest of the
// URL, which may hold a token.
func Get(ctx context.Context, h *host.Host, r Request) (Response, error) {
	ctx, cancel := withDefaultTimeout(ctx)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL, nil)
	if err != nil {
		return Response{}, fmt.Errorf("invalid URL: %w", withoutURL(err))
	}
	req.Header.Set("User-Agent", userAgent)
	for key, values := range r.Header {
		req.Header[http.CanonicalHeaderKey(key)] = values
	}
	req.Host = req.Header.Get("Host")
	client := http.Client{
		Transport: &http.Transport{
			// The transport's own context outlives the request; ours does not.
			DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
				conn, err := connect(ctx, h, cmp.Or(r.Socket, address))
				if err == nil {
					context.AfterFunc(ctx, func() { conn.Close() })
				}
				return conn, err
			},
			TLSClientConfig:        r.TLS,
			DisableKeepAlives:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxHeader,
		},
		CheckRedirect: sameHost,
	}
	server := cmp.Or(r.Socket, req.URL.Host)
	resp, err := client.Do(req)
	if err != nil {
		return Response{}, stableError(ctx, server, withoutURL(err))
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody))
	return Response{Status: resp.StatusCode, Body: body}, stableError(ctx, server, err)
}

func sameHost(next *http.Request, via []*http.Request) error {
	if next.URL.Hostname() != via[0].URL.Hostname() {
		return http.ErrUseLastResponse
	}
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	return nil
}

func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
