package facts

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/smbios"
)

const deviceTreeDir = "/sys/firmware/devicetree/base"

var (
	companySuffixes = []string{"inc", "corp", "corporation", "co", "ltd", "limited", "llc", "gmbh", "computer", "technology", "technologies"}
	// makers gives the usual name of each maker that has written it in more than one way.
	makers = map[string]string{
		"amazon ec2":                 "amazon",
		"asustek":                    "asus",
		"dell emc":                   "dell",
		"giga computing":             "gigabyte",
		"hewlett packard enterprise": "hpe",
		"hewlett-packard":            "hp",
		"quanta cloud":               "quanta",
		"super micro":                "supermicro",
	}
	// hypervisors are words in the maker or model that show a virtual machine.
	hypervisors = []string{
		"qemu", "kvm", "vmware", "virtual", "xen", "openstack", "cloud hypervisor", "dummy-virt",
		"amazon", "google compute engine", "alibaba cloud", "hetzner vserver",
	}
)

// A platform is what the firmware says of the machine, in lower case.
type platform struct{ maker, model, bios string }

func declarePlatform(res *probes.Result, h *host.Host) error {
	p, platformErr := readPlatform(h)
	if platformErr == nil {
		res.Declare("platform.vendor", p.maker)
		res.Declare("platform.model", p.model)
		res.Declare("platform.bios", p.bios)
	}
	cpu, err := readProcessor(h)
	switch {
	case err != nil:
		return err
	case cpu.x86:
		res.DeclareBool("platform.virtual", cpu.has("hypervisor"))
	case platformErr == nil: // an Arm CPU does not say
		res.DeclareBool("platform.virtual", p.virtual())
	}
	return platformErr
}

func (p platform) virtual() bool {
	name := p.maker + " " + p.model
	return !strings.Contains(name, "metal") && slices.ContainsFunc(hypervisors, func(mark string) bool { return strings.Contains(name, mark) })
}

func readPlatform(h *host.Host) (platform, error) {
	system, err := smbios.ReadSystem(h)
	if errors.Is(err, smbios.ErrNoTables) {
		return readDeviceTree(h)
	}
	return platform{makerName(normalize(system.Vendor)), normalize(system.Product), normalize(system.BIOSVersion)}, err
}

// readDeviceTree takes the maker from the first of a list of "maker,board".
func readDeviceTree(h *host.Host) (platform, error) {
	compatible, compatibleErr := readNonEmpty(h, deviceTreeDir+"/compatible")
	model, modelErr := readNonEmpty(h, deviceTreeDir+"/model")
	maker, _, _ := strings.Cut(compatible, ",")
	return platform{maker: normalize(maker), model: normalize(model)}, cmp.Or(compatibleErr, modelErr)
}

// normalize returns a field in lower case, or "" if it is a placeholder.
func normalize(field string) string {
	field = strings.ToLower(strings.TrimRight(field, "\x00"))
	if smbios.IsPlaceholder(field) {
		return ""
	}
	return field
}

func makerName(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(" ,.", r) })
	for len(words) > 1 && slices.Contains(companySuffixes, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	name = strings.Join(words, " ")
	if usual, ok := makers[name]; ok {
		return usual
	}
	return name
}
