// Package nodejob runs an operator's Job for one node, at most once for each attempt.
package nodejob

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	yamlstream "go.yaml.in/yaml/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/internal/bounded"
	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// PlacementAnnotation is "elsewhere" on a template whose pod must not run on the node, such as one that calls a BMC.
	PlacementAnnotation = nodeapi.Prefix + "placement"
	elsewhere           = "elsewhere"

	maxTemplateBytes = 128 << 10
)

// ReadTemplate reads the manifest of one Job.
func ReadTemplate(path string) (*batchv1.Job, error) {
	data, err := bounded.ReadFile(path, maxTemplateBytes)
	if err != nil {
		return nil, err
	}
	job, err := parseTemplate(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return job, nil
}

func parseTemplate(data []byte) (*batchv1.Job, error) {
	if len(data) > maxTemplateBytes {
		return nil, fmt.Errorf("it is larger than %d KiB", maxTemplateBytes>>10)
	}
	document, err := onlyDocument(data)
	if err != nil {
		return nil, err
	}
	var job batchv1.Job
	err = yaml.UnmarshalStrict(document, &job)
	pod, placement := job.Spec.Template.Spec, job.Annotations[PlacementAnnotation]
	switch {
	case job.Kind != "Job" && (err == nil || job.Kind != ""):
		return nil, fmt.Errorf("it must have the kind Job, and has %q", job.Kind)
	case err != nil:
		return nil, err
	case len(pod.Containers) == 0:
		return nil, errors.New("the Job has no container")
	case *cmp.Or(job.Spec.Parallelism, new(int32(1))) != 1, *cmp.Or(job.Spec.Completions, new(int32(1))) != 1:
		return nil, errors.New("a node gets one pod, so leave out parallelism and completions")
	case pod.RestartPolicy != "" && pod.RestartPolicy != corev1.RestartPolicyNever:
		return nil, errors.New("restartPolicy must be Never, or the work would start again after a reboot")
	case pod.NodeName != "":
		return nil, errors.New("leave out nodeName, which is set for each node")
	case placement != "" && placement != elsewhere:
		return nil, fmt.Errorf("the annotation %s can only be %q", PlacementAnnotation, elsewhere)
	}
	return &job, nil
}

// onlyDocument is needed because a YAML parser would pass over every document but the first.
func onlyDocument(data []byte) ([]byte, error) {
	var documents []*yamlstream.Node
	for stream := yamlstream.NewDecoder(bytes.NewReader(data)); ; {
		var document yamlstream.Node
		if err := stream.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if document.Content[0].Tag != "!!null" {
			documents = append(documents, &document)
		}
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("it must hold one Job and nothing else, and has %d documents", len(documents))
	}
	return yamlstream.Marshal(documents[0])
}
