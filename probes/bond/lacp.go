package bond

// noActiveAggregator is what a bond gives as the id of its active aggregator when it has none.
const noActiveAggregator = 0

// A portState is the state of one end of an 802.3ad link, or unknown.
type portState int64

const (
	inSync       portState = 0x08
	collecting   portState = 0x10
	distributing portState = 0x20
	defaulted    portState = 0x40
	expired      portState = 0x80

	forwarding = inSync | collecting | distributing
)

// A port is a member's LACP state. In most LACP faults the link status, and even the partner's
// address, look healthy, and only these three fields show the fault.
type port struct {
	aggregator     int64
	actor, partner portState
}

func (p port) partnerSilent() bool {
	return p.actor != unknown && p.actor&(defaulted|expired) != 0
}

func (p port) outsideAggregator(aggregator int64) bool {
	return p.aggregator != unknown && aggregator != unknown && p.aggregator != aggregator
}

// blocked reports whether this end is known not to forward traffic.
func (s portState) blocked() bool { return s != unknown && s&forwarding != forwarding }
