package npd

import (
	"fmt"
	"time"
)

// A monitor is one of NPD's config files: a custom-plugin or a log monitor.
type monitor struct {
	Plugin           string       `json:"plugin"`
	PluginConfig     pluginConfig `json:"pluginConfig"`
	Source           string       `json:"source"`
	LogPath          string       `json:"logPath"`
	Lookback         duration     `json:"lookback"`
	Delay            duration     `json:"delay"`
	SkipList         []string     `json:"skipList"`
	BufferSize       int          `json:"bufferSize"`
	MetricsReporting bool         `json:"metricsReporting"`
	Conditions       []condition  `json:"conditions"`
	Rules            []rule       `json:"rules"`
}

type pluginConfig struct {
	InvokeInterval    duration `json:"invoke_interval"`
	Timeout           duration `json:"timeout"`
	MaxOutputLength   int      `json:"max_output_length"`
	Concurrency       int      `json:"concurrency"`
	MessageUpdates    bool     `json:"enable_message_change_based_condition_update"`
	SkipInitialStatus bool     `json:"skip_initial_status"`

	Source          string `json:"source"`
	Timestamp       string `json:"timestamp"`
	TimestampFormat string `json:"timestampFormat"`
	Message         string `json:"message"`
}

type condition struct {
	Type    string `json:"type"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type rule struct {
	Type      string `json:"type"`
	Condition string `json:"condition"`
	Reason    string `json:"reason"`

	Path           string   `json:"path"`
	Args           []string `json:"args"`
	Timeout        duration `json:"timeout"`
	InvokeInterval duration `json:"invoke_interval"`

	Pattern       string `json:"pattern"`
	MessageSuffix string `json:"patternGeneratedMessageSuffix"`
}

// A duration is a time.Duration that JSON holds as text.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf(`%.40q is not a duration such as "30s"`, text)
	}
	*d = duration(parsed)
	return nil
}
