package kubeletcert

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

const (
	day  = 24 * time.Hour
	year = 365 * day

	pki           = "/var/lib/kubelet/pki/"
	clientCurrent = pki + "kubelet-client-current.pem"
	serverCurrent = pki + "kubelet-server-current.pem"
	k3s           = "/var/lib/rancher/k3s/agent/"
	rke2          = "/var/lib/rancher/rke2/agent/"
)

// now is the time of the capture, years from the time of the test.
var now = time.Date(2021, 6, 1, 0, 0, 0, 0, time.UTC)

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keyPEM(kind string) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
}

func issue(subject, issuer string, life, left time.Duration) string {
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: subject}, NotBefore: now.Add(left - life), NotAfter: now.Add(left)}
	der := must(x509.CreateCertificate(rand.Reader, leaf, &x509.Certificate{Subject: pkix.Name{CommonName: issuer}}, key.Public(), key))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// signed is a certificate from the cluster's authority, followed by its key.
func signed(life, left time.Duration) string {
	return issue("system:node:n1", "kubernetes", life, left) + keyPEM("PRIVATE KEY")
}

func newNode(t *testing.T, f files) *probetest.Node {
	return probetest.New(t, f.With(files{"capture.json": fmt.Sprintf(`{"version": 1, "time": %q}`, now.Format(time.RFC3339))}))
}

func newProbe(node *probetest.Node, config Config) probes.Probe {
	config.SetDefaults()
	return New(node.Env(), config)
}

func TestVerdicts(t *testing.T) {
	good, expired := signed(year, 200*day), signed(year, -day)
	placeholder := issue("n1@1590000000", "n1-ca@1590000000", year, -day) + issue("n1-ca@1590000000", "n1-ca@1590000000", year, -day)
	const kubeletConfig = "/var/lib/kubelet/config.yaml"
	bothServing := files{serverCurrent: expired, pki + "kubelet.crt": placeholder, kubeletConfig: "kind: KubeletConfiguration"}
	for _, tc := range []struct {
		name   string
		config Config
		files  files
		want   string
	}{
		{name: "kubeadm", files: files{clientCurrent: good, pki + "kubelet.crt": issue("n1@1", "n1-ca@1", year, 200*day)}},
		{name: "inside the rotation window", files: files{clientCurrent: signed(45*day, 7*day)}},
		{name: "four hours of life, one left", files: files{clientCurrent: signed(4*time.Hour, time.Hour)}},
		{name: "OpenShift's first day", files: files{clientCurrent: signed(day, 20*time.Hour), serverCurrent: signed(day, 3*time.Hour)}},
		{name: "past 90%", files: files{clientCurrent: signed(year, 35*day)}, want: "CertificateRotationOverdue client"},
		{name: "past 90% of a short life", files: files{clientCurrent: signed(4*time.Hour, 20*time.Minute)}, want: "CertificateRotationOverdue client"},
		{name: "minutes of a short life left", files: files{clientCurrent: signed(4*time.Hour, 3*time.Minute)}, want: "CertificateNearlyExpired client"},
		{name: "hours left", files: files{clientCurrent: signed(year, 20*time.Hour)}, want: "CertificateNearlyExpired client"},
		{name: "only the serving one expired", files: files{clientCurrent: good, serverCurrent: expired}, want: "CertificateExpired serving"},
		{name: "issuer a minute ahead", files: files{clientCurrent: signed(year, year+time.Minute)}},
		{name: "not yet valid", files: files{clientCurrent: signed(year, year+time.Hour)}, want: "CertificateNotYetValid client"},
		{name: "key first", files: files{clientCurrent: keyPEM("EC PRIVATE KEY") + expired}, want: "CertificateExpired client"},

		{name: "self-signed beside the one in use", files: files{serverCurrent: good, pki + "kubelet.crt": placeholder}},
		{name: "self-signed alone", files: files{clientCurrent: good, pki + "kubelet.crt": placeholder}, want: "SelfSignedCertificateStale serving"},
		{name: "self-signed outright", files: files{pki + "kubelet.crt": issue("n1", "n1", year, -day)}, want: "SelfSignedCertificateStale serving"},
		{name: "kubelet.crt from an authority", files: files{pki + "kubelet.crt": expired}, want: "CertificateExpired serving"},
		{name: "serving rotation was switched off", files: bothServing, want: "UnusedCertificateStale serving"},
		{name: "serving rotation is on in the config", files: bothServing.With(files{kubeletConfig: "kind: KubeletConfiguration\nserverTLSBootstrap: true"}),
			want: "CertificateExpired serving"},
		{name: "serving rotation is on by a flag", files: bothServing.With(files{"/etc/default/kubelet": "ARGS=--rotate-server-certificates $MORE"}),
			want: "CertificateExpired serving"},

		{name: "EKS", files: files{serverCurrent: good}},
		{name: "k3s, 35 days left", files: files{k3s + "client-kubelet.crt": signed(year, 35*day), k3s + "serving-kubelet.crt": good}},
		{name: "k3s, 29 days left", files: files{k3s + "client-kubelet.crt": signed(year, 29*day)}, want: "CertificateExpiring client"},
		{name: "RKE2", files: files{rke2 + "client-kubelet.crt": good, rke2 + "serving-kubelet.crt": expired}, want: "CertificateExpired serving"},
		{name: "kubeadm once, k3s in another folder now", want: "CertificateExpiring client",
			files: files{clientCurrent: expired, "/etc/rancher/k3s/config.yaml": "data-dir: /data", "/data/agent/client-kubelet.crt": signed(year, 29*day)}},
		{name: "k3s once, kubeadm now", files: files{k3s + "client-kubelet.crt": expired, clientCurrent: good}},
		{name: "kubeadm once, k3s now", files: files{k3s + "client-kubelet.crt": good, clientCurrent: expired}},
		{name: "k0s", files: files{"/var/lib/k0s/kubelet/pki/kubelet-server-current.pem": expired}, want: "CertificateExpired serving"},
		{name: "microk8s", files: files{"/var/snap/microk8s/current": "-> 7665", "/var/snap/microk8s/7665/certs/kubelet.crt": signed(10*year, 9*day)},
			want: "CertificateExpiring client, CertificateExpiring serving"},
		{name: "AKS", files: files{"/etc/kubernetes/certs/kubeletserver.crt": good, pki + "kubelet.crt": placeholder}},
		{name: "another root", config: Config{KubeletRoot: "/data/kubelet"}, files: files{"/data/kubelet/pki/kubelet-client-current.pem": expired},
			want: "CertificateExpired client"},
		{name: "a named file", config: Config{Serving: "/etc/node.crt"}, files: files{"/etc/node.crt": good, serverCurrent: expired}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			node := newNode(t, tc.files)
			out := node.Check(newProbe(node, tc.config))
			require.NoError(t, out.Err)
			assert.NotEqual(t, probetest.Absent, out.Status)
			assert.Equal(t, tc.want, strings.Join(out.Problems(), ", "))
		})
	}
}

func TestWhatCannotBeReadIsUnknown(t *testing.T) {
	for problem, tc := range map[string]struct {
		config Config
		files  files
	}{
		"holds no valid PEM certificate":         {files: files{clientCurrent: keyPEM("CERTIFICATE"), serverCurrent: signed(year, 200*day)}},
		"client-current.pem: no such file":       {files: files{clientCurrent: "-> " + pki + "gone.pem"}},
		"is a directory":                         {files: files{clientCurrent + "/": ""}},
		"serving certificate: open /etc/own.crt": {config: Config{Serving: "/etc/own.crt"}},
	} {
		node := newNode(t, tc.files)
		out := node.Check(newProbe(node, tc.config))
		assert.Equal(t, probetest.Unknown, out.Status, problem)
		assert.ErrorContains(t, out.Err, problem)
	}
}

func TestAnEarlierKubeletsCertificateDoesNotFailK3sInAnUnknownFolder(t *testing.T) {
	node := newNode(t, files{clientCurrent: signed(year, -day), "/run/k3s/containerd/": ""})
	assert.Equal(t, probetest.Absent, node.Check(newProbe(node, Config{})).Status)
}

func TestAFailedSearchIsUnknown(t *testing.T) {
	for name, f := range map[string]files{
		"for the distribution":       {"/var/snap": "-> snap"},
		"for the kubelet's settings": {serverCurrent: signed(year, -day), pki + "kubelet.crt": "", "/var/lib/kubelet/config.yaml/": ""},
	} {
		node := newNode(t, f)
		res, err := newProbe(node, Config{}).Check(t.Context(), probes.Request{})
		assert.Error(t, err, name)
		assert.False(t, res.Absent, name)
		for _, finding := range res.Findings {
			assert.NotEqual(t, probes.Fail, finding.Reason.Severity, name)
		}
	}
}

func TestAbsentUnlessItWasThere(t *testing.T) {
	node := newNode(t, nil)
	probe := newProbe(node, Config{})
	assert.Equal(t, probetest.Absent, node.Check(probe).Status)
	node.Write(files{clientCurrent: signed(year, 200*day)})
	assert.Equal(t, probetest.OK, node.Check(probe).Status)
	node.Remove(clientCurrent)
	assert.Equal(t, []string{"CertificateMissing client"}, node.Check(probe).Problems())
	node.Ack()
	assert.Equal(t, probetest.Absent, node.Check(probe).Status)
}

func TestANamedRootThatIsMissingIsUnknown(t *testing.T) {
	node := newNode(t, nil)
	assert.Equal(t, probetest.Unknown, node.Check(newProbe(node, Config{KubeletRoot: "/data/kubelet"})).Status)
	node.Write(files{"data/kubelet/": ""})
	assert.Equal(t, probetest.Absent, node.Check(newProbe(node, Config{KubeletRoot: "/data/kubelet"})).Status)
}

func TestRotationWakesTheProbeAndIsFollowed(t *testing.T) {
	node := newNode(t, files{pki + "old.pem": signed(year, -day), pki + "new.pem": signed(year, year), clientCurrent: "-> " + pki + "old.pem"})
	probe := newProbe(node, Config{})
	assert.Equal(t, clientCurrent+" expired at 2021-05-31T00:00:00Z", node.Check(probe).Findings[0].Message)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	wakes := make(chan struct{}, 100)
	watcher.Go(func() { probe.(probes.Watcher).Watch(ctx, func() { wakes <- struct{}{} }) })
	<-wakes // the watch is in place
	node.Write(files{clientCurrent: "-> " + pki + "new.pem"})
	select {
	case <-wakes:
	case <-ctx.Done():
		t.Fatal("not woken")
	}
	out := node.Check(probe)
	assert.Equal(t, probetest.OK, out.Status)
	expiry, _ := out.Reading("kubeletcert_not_after_timestamp_seconds", "client")
	assert.Equal(t, float64(now.Add(year).Unix()), expiry)
}

func TestACheckInTheMiddleOfARotationFindsTheNewCertificate(t *testing.T) {
	for role, current := range map[string]string{"client": clientCurrent, "serving": serverCurrent} {
		updated := strings.Replace(current, "-current", "-updated", 1)
		node := newNode(t, files{pki + "old.pem": signed(year, year/5), pki + "new.pem": signed(year, year), current: "-> " + pki + "old.pem"})
		probe := newProbe(node, Config{})
		require.Equal(t, probetest.OK, node.Check(probe).Status)

		node.Write(files{updated: "-> " + pki + "new.pem"})
		node.Remove(current)
		out := node.Check(probe)
		assert.Equal(t, probetest.OK, out.Status, role)
		expiry, _ := out.Reading("kubeletcert_not_after_timestamp_seconds", role)
		assert.Equal(t, float64(now.Add(year).Unix()), expiry, role)
	}
}

func TestOnlyTheLeafIsKept(t *testing.T) {
	leaf, authority := issue("n1", "ca", year, day), issue("ca", "ca", year, day)
	assert.Equal(t, leaf, string(onlyLeaf([]byte("token\n"+keyPEM("RSA PRIVATE KEY")+leaf+authority+keyPEM("PRIVATE KEY")))))
	assert.Empty(t, onlyLeaf([]byte(keyPEM("CERTIFICATE"))), "a key under the wrong heading")
}

func TestSettings(t *testing.T) {
	assert.NoError(t, (&Config{Client: "/etc/node.crt"}).Validate())
	assert.EqualError(t, (&Config{Client: "node.crt"}).Validate(), `client: "node.crt" is not an absolute path`)
	assert.EqualError(t, (&Config{FailBefore: -day}).Validate(), "failBefore: must not be negative")
}

func FuzzOnlyLeaf(f *testing.F) {
	f.Add([]byte(signed(year, day)))
	f.Add([]byte(keyPEM("CERTIFICATE")))
	f.Add([]byte(signed(year, day)[:200]))
	f.Fuzz(func(t *testing.T, data []byte) {
		kept := onlyLeaf(data)
		if kept == nil {
			return
		}
		block, rest := pem.Decode(kept)
		assert.Empty(t, rest)
		assert.Empty(t, block.Headers)
		assert.Equal(t, kept, onlyLeaf(kept), "a capture must read as the host did")
	})
}
