package kubeletcert

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const (
	// The kubelet renews at a random point from 70% to 90% of a certificate's life. Renewal is
	// overdue in the last 1/10 of the life, and the probe may fail in the last 1/50.
	overdueDivisor = 10
	failingDivisor = 50

	// maxIssuerSkew is how far the clock of a new certificate's issuer may be ahead of ours.
	maxIssuerSkew = 5 * time.Minute

	// These end the names of the links to a certificate that the kubelet rotates.
	currentLink = "-current.pem"
	updatedLink = "-updated.pem"
)

type certificate struct {
	file                string
	notBefore, notAfter time.Time
	// rotates says that the kubelet renews it.
	rotates bool
	// placeholder marks the self-signed kubelet.crt, which the kubelet makes when it has no other
	// serving certificate. Clients that accept it do not verify it.
	placeholder bool
	// unused is a rotating serving certificate that the kubelet no longer seems to use.
	unused bool
}

func readCertificate(h *host.Host, file string) (certificate, error) {
	data, err := readLeaf(h, file)
	if err != nil {
		return certificate{}, err
	}
	leaf := parseLeaf(data)
	if leaf == nil {
		return certificate{}, fmt.Errorf("%s holds no valid PEM certificate", file)
	}
	return certificate{
		file:        file,
		notBefore:   leaf.NotBefore,
		notAfter:    leaf.NotAfter,
		rotates:     strings.HasSuffix(file, currentLink),
		placeholder: path.Base(file) == "kubelet.crt" && selfSigned(leaf),
	}, nil
}

// readLeaf also finds a certificate in the middle of its rotation. The kubelet links to the new one as
// updatedLink, removes currentLink, and only then renames the one to the other.
func readLeaf(h *host.Host, file string) ([]byte, error) {
	data, err := h.ReadRedacted(file, onlyLeaf)
	stem, rotates := strings.CutSuffix(file, currentLink)
	if !rotates || !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if data, err := h.ReadRedacted(stem+updatedLink, onlyLeaf); err == nil {
		return data, nil
	}
	return h.ReadRedacted(file, onlyLeaf) // it may have been renamed since the first read
}

// onlyLeaf drops all but the first certificate: the kubelet keeps its key in the same file.
func onlyLeaf(data []byte) []byte {
	leaf := parseLeaf(data)
	if leaf == nil {
		return nil
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Raw})
}

// parseLeaf returns no error, since a parser's error may quote what it was given.
func parseLeaf(data []byte) *x509.Certificate {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			leaf, _ := x509.ParseCertificate(block.Bytes)
			return leaf
		}
	}
	return nil
}

// selfSigned is also true for the certificate that the kubelet makes for itself, in which
// "node@TIME" is issued by a temporary authority called "node-ca@TIME".
func selfSigned(leaf *x509.Certificate) bool {
	node, _, stamped := strings.Cut(leaf.Subject.CommonName, "@")
	return bytes.Equal(leaf.RawIssuer, leaf.RawSubject) || stamped && strings.HasPrefix(leaf.Issuer.CommonName, node+"-ca@")
}

// overdue reports whether the kubelet should have renewed it by now.
func (c certificate) overdue(now time.Time) bool {
	return c.rotates && c.notAfter.Sub(now) < c.notAfter.Sub(c.notBefore)/overdueDivisor
}

func (c certificate) judge(res *probes.Result, role string, config Config, now time.Time) {
	res.Measure(notBeforeSeconds, float64(c.notBefore.Unix()), role)
	res.Measure(notAfterSeconds, float64(c.notAfter.Unix()), role)

	left, life := c.notAfter.Sub(now), c.notAfter.Sub(c.notBefore)
	warnAt, failAt := config.WarnBefore, config.FailBefore
	if c.rotates {
		warnAt, failAt = life/overdueDivisor, min(failAt, life/failingDivisor)
	}
	var reason *probes.Reason
	event, when := "expires at", c.notAfter
	switch {
	case left < 0:
		reason, event = certExpired, "expired at"
	case now.Add(maxIssuerSkew).Before(c.notBefore):
		reason, event, when = certNotYetValid, "is not valid until", c.notBefore
	case left < failAt:
		reason = certNearlyExpired
	case left < warnAt && c.rotates:
		reason, event = rotationOverdue, "should have been renewed by now, and expires at"
	case left < warnAt:
		reason = certExpiring
	default:
		return
	}
	if c.placeholder {
		reason = selfSignedCertStale
	} else if c.unused {
		reason = unusedCertStale
	}
	res.Add(reason.On(role, "%s %s %s", c.file, event, when.UTC().Format(time.RFC3339)))
}
