package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABadCustomCheckNamesItsCause(t *testing.T) {
	const secret = "hunter2"
	for entry, want := range map[string]string{
		``:                                       "needs one of http",
		`{interval: 5s}`:                         "needs one of http",
		`{http: }`:                               "needs one of http",
		`{all: [{}]}`:                            "check 1: needs one of",
		`{htp: {url: x}}`:                        `did you mean "http"`,
		`{file: {path: /a}, systemd: {unit: a}}`: "systemd: cannot go with file",
		`{reason: A, all: [{file: {path: /a}}]}`: "all: cannot go with",
		`{reason: no good, file: {path: /a}}`:    "reason: \"no good\" is not one CamelCase word",
		`{severities: {Nope: warn}, file: {path: /a}}`:                            "no such reason",
		`{all: [{file: {path: /a}}, {file: {path: /b}, severity: warn}]}`:         "give each its own reason",
		`{all: [{file: {path: a}}]}`:                                              `path: "a" is not an absolute path`,
		`{file: {path: /a, matches: "("}}`:                                        "matches: error parsing regexp",
		`{file: {path: /a, absent: true, maxAge: 1h}}`:                            "absent: cannot go with",
		`{http: {url: "ftp://u:` + secret + `@h"}}`:                               "url: must be a URL that starts with http",
		`{http: {url: "http://u:` + secret + `@h:x"}}`:                            "url: must be a URL that starts with http",
		`{http: {url: "http://h", headers: {a: "` + secret + `\n"}}}`:             "headers: holds",
		`{tcp: {address: "` + secret + `@h:80"}}`:                                 "address: must be host:port",
		`{grpc: {address: localhost}}`:                                            "address: must be host:port",
		`{dns: {server: localhost, name: a}}`:                                     "server: must be an IP address",
		`{dns: {server: 127.0.0.1, name: a..b}}`:                                  "not a DNS name",
		`{systemd: {unit: "a b"}}`:                                                "not the name of a systemd unit",
		`{pod: {daemonSet: a}}`:                                                   "namespace: is required",
		`{pod: {namespace: a}}`:                                                   "either daemonSet or selector",
		`{log: {pattern: a}}`:                                                     "clears: must be quiet or reboot",
		`{log: {pattern: a, clears: quiet}}`:                                      "quiet: must be longer",
		`{log: {pattern: a, clears: reboot, count: 2}}`:                           "window: must be longer",
		`{log: {pattern: a, clears: reboot, lookback: 1m}}`:                       "only with a file",
		`{log: {pattern: a, clears: reboot, journal: {}}}`:                        "identifier: is required",
		`{log: {journal: {identifier: kernel}}}`:                                  "leave out journal",
		`{log: {journal: {identifier: "a\0"}}}`:                                   "must be one line",
		`{log: {journal: {identifier: a, uids: [-1]}}}`:                           "uids",
		`{log: {pattern: a, clears: reboot, file: /a, journal: {identifier: a}}}`: "cannot go with file",
		`{exec: {command: [a], shell: a}}`:                                        "either command or shell",
		`{exec: {command: [a], codes: posix}}`:                                    "not npd or nagios",
	} {
		_, err := Parse([]byte("custom:\n  mine: " + entry))
		require.ErrorContains(t, err, want, entry)
		assert.ErrorContains(t, err, "line 2", entry)
		assert.NotContains(t, err.Error(), secret)
	}
}

func TestSeveritiesCanNameWhatACommandPrints(t *testing.T) {
	_, err := Parse([]byte(`custom: {fans: {severities: {FanSlow: fail}, exec: {command: [fans], output: json}}}`))
	assert.NoError(t, err)
}
