package bmc

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/bougou/go-ipmi/pkg/types"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/smbios"
)

// IPMI does not say how an event names a DIMM, so each maker has its own way. These are their
// IANA enterprise numbers.
// The decoding below follows the codes that ipmitool knows.
const (
	dell            = 674
	supermicro      = 10876
	supermicroOther = 47488
)

// A place is where a memory event happened.
type place struct {
	subject string
	part    probes.Part
	// single says that the subject stands for one module, whether or not its slot is known.
	single bool
}

func placeIn(d smbios.DIMM) place { return place{subject: d.ID, part: d.Part, single: true} }

// locate names a slot only if SMBIOS has a module there, or lists none at all. Makers change their
// codes between generations, and a wrong slot gets a good DIMM replaced.
func locate(e event, maker uint32, dimms smbios.DIMMs) place {
	if d, ok := dimms.Find(e.sensorName); ok && strings.ContainsAny(e.sensorName, "0123456789") {
		return placeIn(d)
	}
	data := e.EventData
	// The top half of the first byte says what the other two hold.
	const makersOwn, moduleNumber = 0xa0, 0x30
	unknown := place{subject: e.sensor, part: probes.Part{Kind: probes.PartDIMM}}
	switch {
	case data.EventData1&0xf0 == makersOwn && maker == dell:
		label, ok := dellSlot(data)
		if !ok {
			return unknown
		}
		if d, ok := dimms.Find(label); ok {
			return placeIn(d)
		}
		if len(dimms) == 0 {
			return place{subject: label, part: probes.Part{Kind: probes.PartDIMM, Location: label}, single: true}
		}
		unknown.subject, unknown.single = fmt.Sprintf("%s, code %02x %02x", e.sensor, data.EventData2, data.EventData3), true
	case data.EventData1&0xf0 == makersOwn && (maker == supermicro || maker == supermicroOther):
		return supermicroPlace(data, dimms, unknown)
	case data.EventData1&moduleNumber == moduleNumber:
		unknown.subject, unknown.single = fmt.Sprintf("%s, module %d", e.sensor, data.EventData3), true
	}
	return unknown
}

// dellSlot reads the number of slots for each processor from the top half of the second byte. Its
// bottom half is a group of eight slots, and the third byte has a bit for each of those.
func dellSlot(data types.EventData) (label string, ok bool) {
	perProcessor, ok := map[uint8]int{0x8: 4, 0x9: 6, 0xa: 8, 0xb: 9, 0xc: 12, 0xd: 24, 0xe: 3}[data.EventData2>>4]
	group := int(data.EventData2 & 0x0f)
	if !ok || group == 0x0f || bits.OnesCount8(data.EventData3) != 1 {
		return "", false
	}
	index := group*8 + bits.TrailingZeros8(data.EventData3)
	return fmt.Sprintf("%c%d", 'A'+index/perProcessor, index%perProcessor+1), index/perProcessor < 26
}

var supermicroLabel = lazy.Regexp(`^P(\d)[-_ ]DIMM([A-Z])(\d)$`)

// supermicroPlace reads a channel and a slot from the second byte, and a processor from the third.
// On some boards each processor's channels start at A, and on others they carry on from the one
// before. SMBIOS shows which.
func supermicroPlace(data types.EventData, dimms smbios.DIMMs, unknown place) place {
	processor, channel, slot := int(data.EventData3&0x03)+1, int(data.EventData2>>4), int(data.EventData2&0x0f)-9
	if channel < 1 || slot < 1 {
		return unknown
	}
	if first, known := firstChannel(dimms, processor); known {
		if d, ok := dimms.Find(fmt.Sprintf("P%d-DIMM%c%d", processor, int(first)+channel-1, slot)); ok {
			return placeIn(d)
		}
	}
	unknown.subject, unknown.single = fmt.Sprintf("CPU %d, channel %d, DIMM %d", processor, channel, slot), true
	return unknown
}

// firstChannel does not just take the lowest letter, since some firmware leaves out empty slots.
func firstChannel(dimms smbios.DIMMs, processor int) (letter byte, known bool) {
	lettersOf := func(processor int) (letters []byte) {
		for _, d := range dimms {
			if m := supermicroLabel().FindStringSubmatch(d.Location); m != nil && m[1] == strconv.Itoa(processor) {
				letters = append(letters, m[2][0])
			}
		}
		return letters
	}
	own, before := lettersOf(processor), lettersOf(processor-1)
	switch {
	case processor == 1 || slices.Contains(own, 'A'):
		return 'A', true
	case len(own) == 0 || len(before) == 0:
		return 0, false
	}
	first := slices.Min(own)
	return first, first == slices.Max(before)+1 && first >= 'D' // a processor has at least three channels
}
