package verdict

import (
	"cmp"
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// A rank says which findings stay when there is no room for all: those with the higher one.
type rank int

// rankOf orders findings by their level. Within one, damage comes first, because the budget
// looks for it. Then comes what a newer ruleset takes more seriously, and then what cannot be
// measured again.
func rankOf(f nodeapi.Finding) rank {
	outlastsQuiet := f.Clears == nodeapi.ByReboot || f.Clears == nodeapi.ByAck
	return rank(findingLevel(f))<<6 | bit(isDamage(f))<<5 | rank(newestLevel(f))<<3 |
		bit(outlastsQuiet)<<2 | bit(f.Clears == nodeapi.ByQuiet)<<1 | bit(f.Certain)
}

func bit(set bool) rank {
	if set {
		return 1
	}
	return 0
}

// regrade gives a finding the severity that the user has set for its reason, if any.
func (p *probe) regrade(f nodeapi.Finding) nodeapi.Finding {
	if severity, ok := p.policy.Severities[f.Reason]; ok {
		f.Severity, f.NewerRuleset = string(severity), nodeapi.RulesetSeverity{}
	}
	return f
}

// rankOfReason is the rank that a finding with this reason would be published with.
func (p *probe) rankOfReason(reason *probes.Reason, escalated nodeapi.Escalated) rank {
	f := nodeapi.Finding{Reason: reason.Name, Clears: clearsOf(reason), Certain: reason.Certain}
	return rankOf(p.regrade(p.grader.grade(f, reason, escalated)))
}

// rankNow is the rank that a finding has now, escalation included.
func (p *probe) rankNow(f probes.Finding, now Moment) rank {
	published := nodeapi.Finding{Reason: f.Reason.Name, Subject: subject(f), Part: nodeapi.Part{Serial: nodeapi.CleanName(f.Part.Serial)}}
	return p.rankOfReason(f.Reason, p.Evidence.escalation(published, f.Reason, now.Uptime))
}

// highestRankOfKey is the highest rank that the finding behind a stored key can reach. It is
// the lowest of all for a reason that the probe does not declare.
func (p *probe) highestRankOfKey(key string) rank {
	if reason := p.declared(reasonOfKey(key)); reason != nil {
		return p.rankOfReason(reason, nodeapi.Repeated)
	}
	return 0
}

// highestRanked returns at most limit items, in the order that they have. Of those with equal
// ranks, it keeps the earlier.
func highestRanked[T any](items []T, limit int, rankOf func(T) rank) []T {
	if len(items) <= limit {
		return items
	}
	ranks, order := make([]rank, len(items)), make([]int, len(items))
	for i, item := range items {
		ranks[i], order[i] = rankOf(item), i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(ranks[b], ranks[a]), cmp.Compare(a, b)) })
	kept := make([]T, 0, limit)
	for _, i := range slices.Sorted(slices.Values(order[:limit])) {
		kept = append(kept, items[i])
	}
	return kept
}

// dropQuarter removes the quarter of a map whose keys have the lowest ranks. Among equals it
// removes those that compare as least. Dropping many at once means that a flood of subjects
// seldom has to sort them.
func dropQuarter[V any](m map[string]V, rankOfKey func(string) rank, compare func(a, b V) int) {
	type entry struct {
		key   string
		rank  rank
		value V
	}
	all := make([]entry, 0, len(m))
	for key, value := range m {
		all = append(all, entry{key, rankOfKey(key), value})
	}
	slices.SortFunc(all, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), compare(a.value, b.value), cmp.Compare(a.key, b.key))
	})
	for _, dropped := range all[:len(all)/4] {
		delete(m, dropped.key)
	}
}
