package testoutput

import (
	"bytes"
	"cmp"
	"encoding/json"
)

// A dcgmDocument is the JSON of "dcgmi diag", in the layouts of DCGM 3 and 4 at once.
type dcgmDocument struct {
	// DCGM 4
	Diagnostic4  *dcgmDiagnostic `json:"DCGM Diagnostic"`
	EntityGroups []struct {
		Group    string `json:"entity_group"`
		Entities []struct {
			ID       dcgmID `json:"entity_id"`
			Serial   string `json:"serial_num"`
			DeviceID string `json:"device_id"`
		} `json:"entities"`
	} `json:"entity_groups"`
	Metadata struct {
		Version string `json:"version"`
	} `json:"metadata"`

	// DCGM 3
	Diagnostic3 *dcgmDiagnostic   `json:"DCGM GPU Diagnostic"`
	Serials     map[dcgmID]string `json:"GPU Device Serials"`
	DeviceIDs   []string          `json:"GPU Device IDs"`
	Version     string            `json:"version"`

	// With --iterations, each run is a document inside this one.
	Iterations    []*dcgmDocument `json:"iterations"`
	OverallResult string          `json:"Overall Result"`
	Warning       string          `json:"Warning"`
}

func (d dcgmDocument) isResult() bool { return d.diagnostic() != nil || d.OverallResult != "" }

func (d dcgmDocument) diagnostic() *dcgmDiagnostic { return cmp.Or(d.Diagnostic4, d.Diagnostic3) }

type dcgmDiagnostic struct {
	RuntimeError string `json:"runtime_error"`
	Categories   []struct {
		Name  string     `json:"category"`
		Tests []dcgmTest `json:"tests"`
	} `json:"test_categories"`
}

type dcgmTest struct {
	Name string `json:"name"`
	// Results is null at the place of a GPU that did not run the test.
	Results []*dcgmResult `json:"results"`
	// Summary has the errors that belong to no GPU. Later releases repeat the others in it too.
	Summary *dcgmResult `json:"test_summary"`
}

type dcgmResult struct {
	EntityGroup string `json:"entity_group"` // DCGM 4
	EntityID    dcgmID `json:"entity_id"`
	GPUID       dcgmID `json:"gpu_id"`  // DCGM 3.3
	GPUIDs      dcgmID `json:"gpu_ids"` // before that, and perhaps a list such as "0,1"
	CPUID       dcgmID `json:"cpu_id"`

	Status string               `json:"status"`
	Errors oneOrMany[dcgmError] `json:"warnings"`
	Info   oneOrMany[string]    `json:"info"`
}

// A dcgmError has only a message in older releases.
type dcgmError struct {
	message            string
	id                 int
	category, severity int
}

func (e *dcgmError) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &e.message)
	}
	var fields struct {
		Warning  string `json:"warning"`
		Warnings string `json:"warnings"` // DCGM 3 spells it so in its deployment tests
		ID       int    `json:"error_id"`
		Category int    `json:"error_category"`
		Severity int    `json:"error_severity"`
	}
	err := json.Unmarshal(data, &fields)
	*e = dcgmError{message: cmp.Or(fields.Warning, fields.Warnings), id: fields.ID, category: fields.Category, severity: fields.Severity}
	return err
}

// A dcgmID is DCGM's number for a device. Some releases put it in quotes.
type dcgmID string

func (id *dcgmID) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		*id = dcgmID(bytes.Trim(data, `"`))
	}
	return nil
}

// oneOrMany is a list that older releases print as a single value.
type oneOrMany[T string | dcgmError] []T

func (l *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		*l = make([]T, 1)
		return json.Unmarshal(data, &(*l)[0])
	}
	return json.Unmarshal(data, (*[]T)(l))
}
