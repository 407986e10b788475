package featurefiles

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

const defaultDomain = "feature.node.kubernetes.io"

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parse returns a file's labels that have not expired. The error is about the first bad line, if
// there is one.
func parse(text string, now time.Time) (labels map[string]string, problem error) {
	labels = map[string]string{}
	var expired, skipNext bool
	for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
		line = strings.TrimSpace(line)
		var err error
		if comment, ok := strings.CutPrefix(line, "#"); ok {
			switch directive, value, _ := strings.Cut(strings.TrimSpace(comment), "="); directive {
			case "+no-label": // the next feature is only for rules, which we do not have
				skipNext = true
			case "+expiry-time": // holds until the next one
				var expiry time.Time
				if expiry, err = time.Parse(time.RFC3339, strings.TrimSpace(value)); err != nil {
					err = errors.New("the expiry time is not in RFC 3339 form, so what it covers counts as expired")
				}
				expired = expiry.Before(now)
			}
		} else if line != "" {
			if !expired && !skipNext {
				err = addLabel(labels, line)
			}
			skipNext = false
		}
		if err != nil && problem == nil {
			problem = fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return labels, problem
}

// addLabel reads "[domain/]name[=value]". Its errors quote nothing that is not a
// valid key: a symlink can make any file of the host's a feature file.
func addLabel(labels map[string]string, line string) error {
	key, value, hasValue := strings.Cut(line, "=")
	if !hasValue {
		value = "true"
	}
	key = strings.TrimPrefix(key, "/")
	if !strings.Contains(key, "/") {
		key = defaultDomain + "/" + key
	}
	switch domain, _, _ := strings.Cut(key, "/"); {
	case len(validation.IsQualifiedName(key)) > 0:
		return errors.New("not a valid label key")
	case reserved(domain):
		return fmt.Errorf("labels under %s are reserved", domain)
	case value == "" || len(validation.IsValidLabelValue(value)) > 0:
		return errors.New("the value is empty or not a valid label value")
	}
	labels[key] = value
	return nil
}

// reserved reports whether files may not set labels under a domain. This keeps a file from setting
// a gate's label, a node's role or its zone.
func reserved(domain string) bool {
	under := func(parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	if under(defaultDomain) || under("profile.node.kubernetes.io") {
		return false
	}
	return under("kubernetes.io") || under("k8s.io") || under("nodefit.io")
}
