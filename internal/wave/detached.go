package wave

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A detached wave is a ConfigMap in the controller's namespace. Each node's progress is on its Node, as
// with any run. The Job is not: whoever can edit a Node, such as its kubelet, could then run anything as root.
const (
	// orderKey is written by the plugin, and StatusKey by the controller.
	orderKey  = "wave.json"
	StatusKey = "status.json"

	formatVersion = 1
)

// A Detached is a wave that the controller carries out. Its JSON may only gain keys.
type Detached struct {
	Version int          `json:"version"`
	By      string       `json:"by,omitempty"`
	Created time.Time    `json:"created"`
	Spec    Spec         `json:"spec"`
	Nodes   []string     `json:"nodes"`
	Job     *batchv1.Job `json:"job"`
	// Wanted is Running, Paused or Cancelled.
	Wanted State `json:"wanted"`
	// Resumes counts the times that someone has resumed it. A halt lasts until the next.
	Resumes int `json:"resumes,omitempty"`

	Status Status `json:"-"`
}

// A State says how a detached wave stands.
type State string

const (
	// Pending means that the controller has not yet acted on the last order.
	Pending State = "pending"
	Running State = "running"
	Paused  State = "paused"
	// Halted means that a node has failed.
	Halted State = "halted"
	// Cancelling means that some nodes are still under way.
	Cancelling State = "cancelling"
	Cancelled  State = "cancelled"
	Complete   State = "complete"
)

// IsOver reports whether the controller has nothing more to do.
func (s State) IsOver() bool { return s == Cancelled || s == Complete }

// A Status is the controller's account of a detached wave. Its JSON is a public format.
type Status struct {
	State State `json:"state"`
	// Message is why it has halted, or what it waits for.
	Message string `json:"message,omitempty"`
	// Done and Queued count nodes. UnderWay says what each node that has been started is doing.
	Done     int               `json:"done"`
	Queued   int               `json:"queued"`
	UnderWay map[string]string `json:"underWay,omitempty"`
	// Resumes is the wave's, as it was when the controller wrote this.
	Resumes int       `json:"resumes,omitempty"`
	Ended   time.Time `json:"ended,omitzero"`
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// NameOf returns the name of the wave that has a reason, such as "bios-2-5-1f3a9c".
func NameOf(reason string) string {
	words := strings.Trim(fmt.Sprintf("%.30s", notInName.ReplaceAllString(strings.ToLower(reason), "-")), "-")
	sum := sha256.Sum256([]byte(reason))
	return strings.TrimPrefix(fmt.Sprintf("%s-%x", words, sum[:3]), "-")
}

// OwnerOf returns the owner of the nodes of the detached wave that has a reason.
func OwnerOf(reason string) fleet.Owner { return fleet.Owner{Kind: fleet.ByWave, ID: NameOf(reason)} }

// ConfigMapName is the name under which the wave that has a reason is stored.
func ConfigMapName(reason string) string { return "nodefit-wave-" + NameOf(reason) }

// Decode reads a wave's ConfigMap.
func Decode(configMap *corev1.ConfigMap) (*Detached, error) {
	d := &Detached{Status: Status{State: Pending}}
	err := json.Unmarshal([]byte(configMap.Data[orderKey]), d)
	if status, ok := configMap.Data[StatusKey]; ok && err == nil {
		err = json.Unmarshal([]byte(status), &d.Status)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("ConfigMap %s is not a wave: %w", configMap.Name, err)
	case d.Version != formatVersion:
		return nil, fmt.Errorf("ConfigMap %s has version %d, and this release reads version %d", configMap.Name, d.Version, formatVersion)
	case d.Job == nil, configMap.Name != ConfigMapName(d.Spec.Reason):
		return nil, fmt.Errorf("ConfigMap %s is not a wave: it has no Job, or its name does not fit its reason", configMap.Name)
	}
	return d, nil
}

// Encode puts all but the status in a ConfigMap.
func (d *Detached) Encode(configMap *corev1.ConfigMap) error {
	d.Version = formatVersion
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	if len(text) > corev1.MaxSecretSize*3/4 { // the rest is for the status
		return fmt.Errorf("the names of %d nodes do not fit in a ConfigMap; split the wave", len(d.Nodes))
	}
	configMap.Name = ConfigMapName(d.Spec.Reason)
	metav1.SetMetaDataLabel(&configMap.ObjectMeta, nodeapi.WaveLabel, NameOf(d.Spec.Reason))
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	configMap.Data[orderKey] = string(text)
	return nil
}

// ReadTargets reads those of the wave's nodes that exist.
func (d *Detached) ReadTargets(ctx context.Context, c *cluster.Client) (targets []maintenance.Target, err error) {
	names, keys := slices.Sorted(slices.Values(d.Nodes)), d.Spec.LabelKeys()
	_, err = c.EachNode(ctx, "", func(node *corev1.Node) {
		if _, member := slices.BinarySearch(names, node.Name); member {
			targets = append(targets, maintenance.NewTarget(fleet.Node{Node: node}, nil, keys...))
		}
	})
	return targets, err
}

// Owns reports whether a node is in the wave's hands.
func (d *Detached) Owns(t maintenance.Target) bool {
	return t.Record.InProgress() && t.Record.Owner == OwnerOf(d.Spec.Reason)
}

// Remaining returns what is left of the wave, and the failures of the nodes at which it has stopped.
func (d *Detached) Remaining(targets []maintenance.Target) (w *Wave, failures []error, err error) {
	w = &Wave{Spec: d.Spec}
	if w.limits, err = newLimits(targets, d.Spec); err != nil {
		return nil, nil, err
	}
	for _, t := range targets {
		switch m := t.Record; {
		case m.Phase == fleet.Released && m.Reason == d.Spec.Reason:
			w.addDone(t)
		case !d.Owns(t):
		case m.Failure != "":
			failures = append(failures, fmt.Errorf("%s: %s", t.Name, m.Failure))
		default:
			w.Targets = append(w.Targets, t)
		}
	}
	w.Targets = inOrder(w.Targets)
	return w, failures, nil
}
