package slim

import (
	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

// acceptanceRecord keeps the statuses and what peers are compared by, and of a run only that there is one.
func acceptanceRecord(record acceptance.Record) string {
	record.Waits = ""
	if record.Run != nil {
		record.Run = &acceptance.Run{}
	}
	for i, test := range record.Result.Tests {
		for j, f := range test.Figures {
			test.Figures[j] = acceptance.Figure{Figure: testreport.Figure{Name: f.Name, Model: f.Model, Value: f.Value}, Peers: f.Peers}
		}
		record.Result.Tests[i] = acceptance.Test{Name: test.Name, Status: test.Status, Figures: test.Figures}
	}
	return record.Encode()
}

func acceptanceState(a *nodeapi.Acceptance) *nodeapi.Acceptance {
	if a == nil {
		return nil
	}
	return &nodeapi.Acceptance{Demand: nodeapi.Demand{ID: a.Demand.ID, Overdue: a.Demand.Overdue}, Due: a.Due, Held: a.Held, Request: a.Request, Waived: a.Waived}
}
