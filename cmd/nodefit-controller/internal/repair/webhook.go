package repair

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/bounded"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

const (
	webhookTimeout = 10 * time.Second
	maxSecretBytes = 16 << 10
)

// WebhookConfig says where tickets go. The address of many webhooks is their password, so no error or log has it.
type WebhookConfig struct {
	URL     string `yaml:"url"`
	URLFile string `yaml:"urlFile"`
	// TokenFile has a bearer token.
	TokenFile string `yaml:"tokenFile"`
}

// Validate leaves the address to read.
func (c *WebhookConfig) Validate() error {
	switch {
	case c.URL != "" && c.URLFile != "":
		return probes.Invalid("urlFile", "cannot be given together with url")
	case c.TokenFile != "" && !c.isSet():
		return probes.Invalid("tokenFile", "needs url or urlFile")
	}
	return nil
}

func (c WebhookConfig) isSet() bool { return c.URL != "" || c.URLFile != "" }

// read reads the files for each ticket, so that a Secret can be changed with no restart.
func (c WebhookConfig) read() (address, token string, err error) {
	if address = c.URL; c.URLFile != "" {
		if address, err = readSecret(c.URLFile); err != nil {
			return "", "", err
		}
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", "", errors.New("the address must be a URL that starts with https:// or http://")
	}
	if c.TokenFile != "" {
		token, err = readSecret(c.TokenFile)
	}
	return address, token, err
}

func readSecret(path string) (string, error) {
	data, err := bounded.ReadFile(path, maxSecretBytes)
	if err != nil {
		return "", err
	}
	words := strings.Fields(string(yamlconf.Text(data)))
	if len(words) != 1 || len(data) > maxSecretBytes {
		return "", fmt.Errorf("%s must hold one word, of at most %d KiB", path, maxSecretBytes>>10)
	}
	return words[0], nil
}

// webhookClient follows no redirect: that would turn the POST into a GET, whose success would mean nothing.
var webhookClient = &http.Client{
	Timeout:       webhookTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (c WebhookConfig) post(ctx context.Context, m Message) error {
	address, token, err := c.read()
	if err != nil {
		return err
	}
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return withoutAddress(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", m.ID)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := webhookClient.Do(request)
	if err != nil {
		return withoutAddress(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered with the status %d", response.StatusCode)
	}
	return nil
}

func withoutAddress(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return fmt.Errorf("the webhook cannot be reached: %w", err)
}
