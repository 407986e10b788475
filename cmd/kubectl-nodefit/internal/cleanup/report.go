package cleanup

// A Report is the JSON of "cleanup": the plan, and how much of it was carried out.
type Report struct {
	*Plan
	DryRun  bool    `json:"dryRun"`
	Removed Removed `json:"removed"`
	Error   string  `json:"error,omitempty"`
}

// Removed names the parts of a Plan that are gone.
type Removed struct {
	// Nodes are those that have none of our entries left.
	Nodes []string `json:"nodes"`
	// Leases are named as "namespace/name".
	Leases      []string `json:"leases"`
	DeviceRules []string `json:"deviceTaintRules"`
}

// NewReport returns a Report in which nothing is removed yet.
func NewReport(plan *Plan, dryRun bool) *Report {
	return &Report{Plan: plan, DryRun: dryRun, Removed: Removed{Nodes: []string{}, Leases: []string{}, DeviceRules: []string{}}}
}
