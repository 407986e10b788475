package custom

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/dial"
)

// resendAfter is how long to wait for a reply before the query is sent again.
const resendAfter = time.Second

// dnsSettings describe a check that passes when one server gives an address for a name.
type dnsSettings struct {
	// Server is an IP address, with a port unless that is 53.
	Server string `yaml:"server"`
	// Name is taken as complete: no search domain is added.
	Name string `yaml:"name"`
}

// Validate checks the settings.
func (d *dnsSettings) Validate() error {
	if !d.server().IsValid() {
		return probes.Invalid("server", "must be an IP address, with or without a port")
	}
	if _, err := d.query(0, dnsmessage.TypeA); err != nil || d.Name == "" {
		return probes.Invalid("name", "%q is not a DNS name", d.Name)
	}
	return nil
}

func (d *dnsSettings) server() netip.AddrPort {
	if addr, err := netip.ParseAddr(d.Server); err == nil {
		return netip.AddrPortFrom(addr, 53)
	}
	server, _ := netip.ParseAddrPort(d.Server) // the zero value is not valid
	return server
}

func (d *dnsSettings) query(id uint16, record dnsmessage.Type) ([]byte, error) {
	name, err := dnsmessage.NewName(strings.TrimSuffix(d.Name, ".") + ".")
	if err != nil {
		return nil, err
	}
	query := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: id, RecursionDesired: true},
		Questions: []dnsmessage.Question{{Name: name, Type: record, Class: dnsmessage.ClassINET}},
	}
	return query.Pack()
}

func (*dnsSettings) reasons() []probes.Reason { return []probes.Reason{*lookupFailed} }

func (d *dnsSettings) build(_ probes.Env, reasons []*probes.Reason) probes.Probe {
	subject := d.Name + " at " + d.server().String()
	return &endpointCheck{reasons[0], subject, func(ctx context.Context) error {
		err := d.resolve(ctx)
		if err == nil {
			return nil
		}
		// A network error includes the client's port, which changes every time. Drop it to keep the
		// message stable.
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = errno
		} else if errors.Is(err, net.ErrClosed) {
			err = dial.ErrTimeout
		}
		return fmt.Errorf("%s: %w", subject, err)
	}}
}

// resolve speaks to the server itself. net.Resolver would answer from
// /etc/hosts, and pass while the server is down.
func (d *dnsSettings) resolve(ctx context.Context) error {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(d.server()))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for _, record := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeAAAA} {
		reply, err := d.exchange(conn, record)
		if err != nil {
			return err
		}
		if reply.RCode != dnsmessage.RCodeSuccess {
			return fmt.Errorf("the server answers %s", rcodeName(reply.RCode))
		}
		// A truncated reply has more addresses than fit.
		if reply.Truncated || slices.ContainsFunc(reply.Answers, func(r dnsmessage.Resource) bool { return r.Header.Type == record }) {
			return nil
		}
	}
	return errors.New("the name has no address")
}

// exchange repeats a query until its reply comes or conn is closed.
func (d *dnsSettings) exchange(conn net.Conn, record dnsmessage.Type) (reply dnsmessage.Message, err error) {
	id := uint16(rand.Uint32())
	query, err := d.query(id, record)
	if err != nil {
		return reply, err
	}
	packet := make([]byte, 1500)
	for {
		if _, err := conn.Write(query); err != nil {
			return reply, err
		}
		err := conn.SetReadDeadline(time.Now().Add(resendAfter))
		for err == nil {
			var n int
			if n, err = conn.Read(packet); err != nil {
				break
			}
			reply = dnsmessage.Message{}
			complete := reply.Unpack(packet[:n]) == nil
			if reply.Response && reply.ID == id && (complete || reply.Truncated) {
				return reply, nil
			}
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return reply, err
		}
	}
}

// rcodeName names a response code as dig does.
func rcodeName(code dnsmessage.RCode) string {
	if names := []string{"NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED"}; int(code) < len(names) {
		return names[code]
	}
	return fmt.Sprintf("with code %d", code)
}
