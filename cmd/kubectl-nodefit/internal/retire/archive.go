package retire

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/ticket"
)

// archiveVersion changes only if an older release could misread the file.
const archiveVersion = 1

// A Stage is how far the retirement had come when the archive was last written.
type Stage string

const (
	Draining Stage = "draining"
	// Running means that the operator's command may have started, and is not known to have succeeded.
	Running Stage = "running"
	// Deleting means that only the Node and its slots remain.
	Deleting Stage = "deleting"
	Done     Stage = "retired"
)

// An Archive is what is kept of a retired node. Its JSON is a public format.
type Archive struct {
	Version    int       `json:"version"`
	Node       string    `json:"node"`
	UID        types.UID `json:"uid"`
	ProviderID string    `json:"providerID,omitempty"`
	SystemUUID string    `json:"systemUUID,omitempty"`

	Reason string `json:"reason"`
	By     string `json:"by,omitempty"`
	// Since is when the node's last maintenance began, and Retired when all was done.
	Since   time.Time `json:"since"`
	Retired time.Time `json:"retired,omitzero"`
	Stage   Stage     `json:"stage"`
	// Command leaves out the command's text, which may hold a password.
	Command CommandState `json:"command,omitempty"`

	Labels    map[string]string `json:"labels"`
	LocalData []LocalData       `json:"localData"`
	Ticket    *ticket.Ticket    `json:"ticket"`
	// History is the whole annotation. One that is not JSON is kept as a string.
	History json.RawMessage `json:"history,omitempty"`
}

// save writes the archive from the Node as it was last read.
func (r *retirement) save(ctx context.Context, stage Stage) error {
	var agents *fleet.Agents
	err := r.retry(ctx, func() (err error) {
		agents, err = fleet.ListAgents(ctx, r.client, r.name)
		return err
	})
	if err != nil {
		return err
	}
	p, n, now := r.readProgress(r.node), fleet.Read(r.node), time.Now()
	a := &Archive{
		Version: archiveVersion, Node: r.name, UID: r.node.UID, ProviderID: r.node.Spec.ProviderID, SystemUUID: r.node.Status.NodeInfo.SystemUUID,
		Reason: strings.TrimPrefix(r.Drain.Reason, reasonPrefix), By: r.user, Since: p.Since, Stage: stage, Command: p.Command,
		Labels: labelsOf(r.node), LocalData: slices.Clone(r.storage.local), Ticket: ticket.New(n, agents.Problem(n, now), now), History: historyOf(r.node),
	}
	if stage == Running {
		a.Command = Started
	}
	if r.archive != nil {
		a.keepBestOf(r.archive, p.Command != "")
	}
	if err := writeArchive(r.Save, a); err != nil {
		return err
	}
	r.archive = a
	return nil
}

// keepBestOf keeps what an earlier archive of the same Node has, and the Node has lost. Once the
// command has started, the machine may be wiped, and nothing that it reports replaces what was saved.
func (a *Archive) keepBestOf(earlier *Archive, commandStarted bool) {
	if t := earlier.Ticket; commandStarted || len(t.Parts) > len(a.Ticket.Parts) ||
		len(t.Faults)+len(t.Earlier) > len(a.Ticket.Faults)+len(a.Ticket.Earlier) {
		a.Ticket = t
	}
	if commandStarted && earlier.History != nil || compactLength(earlier.History) > compactLength(a.History) {
		a.History = earlier.History
	}
	for key, value := range earlier.Labels {
		if _, ok := a.Labels[key]; commandStarted || !ok {
			a.Labels[key] = value
		}
	}
	for _, d := range earlier.LocalData {
		if !slices.ContainsFunc(a.LocalData, func(e LocalData) bool { return d.Kind == e.Kind && d.Name == e.Name && d.Pod == e.Pod }) {
			a.LocalData = append(a.LocalData, d)
		}
	}
}

// compactLength does not count the spaces that the file has added.
func compactLength(text json.RawMessage) int {
	if len(text) == 0 {
		return 0
	}
	compact, _ := json.Marshal(text) // it is known to be valid
	return len(compact)
}

// labelsOf leaves out the labels by which commands show that they are alive.
func labelsOf(node *corev1.Node) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, node.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, nodeapi.RunPrefix) })
	return labels
}

func historyOf(node *corev1.Node) json.RawMessage {
	text, ok := node.Annotations[nodeapi.HistoryAnnotation]
	if !ok {
		return nil
	}
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	quoted, _ := json.Marshal(text) // a string cannot fail
	return quoted
}
