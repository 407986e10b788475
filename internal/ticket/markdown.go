package ticket

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

const notKnown = "not known"

// Markdown returns the ticket as a document for people.
func (t *Ticket) Markdown() string {
	d := document{&strings.Builder{}}
	d.line("# %s: %s", t.Node, t.title())
	if t.Unwatched != nil {
		d.paragraph("This is the last that the node reported, and it may be out of date: %s.", t.Unwatched.Message)
	}
	d.section("## Machine")
	d.item("Node", t.Node)
	d.item("Model", cmp.Or(t.Machine.Model, notKnown))
	d.item("Serial number", cmp.Or(t.Machine.Serial, notKnown))
	for _, p := range t.Parts {
		if (p.Kind == "chassis" || p.Kind == "board") && p.Serial != "" {
			d.item("Serial number of the "+p.Kind, p.Serial)
		}
	}
	d.item("Provider's ID", t.ProviderID)
	d.item("Last report", stamp(t.Reported))
	d.item("Ticket made", stamp(t.Made))
	for i, f := range t.Faults {
		f.print(d, i+1)
	}
	t.printEarlier(d)
	t.printFirmware(d)
	if len(t.Faults) > 0 {
		t.printSteps(d)
	}
	return d.text.String()
}

// printSteps does not escape the node's name, in which the API server allows only letters, digits, dashes and dots.
func (t *Ticket) printSteps(d document) {
	d.section("## Before the work")
	m, maintain := t.maintenance, "`kubectl nodefit maintain "+t.Node+" --reason repair`"
	switch {
	case !t.Cordoned:
		fmt.Fprintln(d.text, "- Take the node out of service:", maintain)
	case !m.IsOut():
		fmt.Fprintln(d.text, "- The node is cordoned, but pods may still run on it. Drain it:", maintain)
	case m.LeftToAPerson():
		fmt.Fprintln(d.text, "- The controller has cordoned the node, and given up its repair. Take it over:", maintain)
	case m.Owner.Kind == fleet.ByRepair:
		fmt.Fprintln(d.text, "- The controller is repairing the node, and may reboot it or put it back in service. Wait until it has finished or given up.")
	case m.Phase == fleet.Draining:
		d.line(`- The drain for "%s" has not finished. Pods may run on the node until it has.`, m.Reason)
	case m.Owner.Kind == fleet.ByWave || m.Work != "":
		d.line(`- The node is drained for "%s". That run may put it back in service, so first make sure that it has stopped.`, m.Reason)
	default:
		d.line(`- The node is already drained, for "%s".`, m.Reason)
	}
	if !t.noBMC {
		fmt.Fprintf(d.text, "- Light its chassis LED: `kubectl nodefit identify %s --for 30m`\n", t.Node)
	}
}

func (t *Ticket) title() string {
	switch {
	case len(t.Faults) == 0 && t.Unwatched != nil:
		return "not reporting"
	case len(t.Faults) == 0:
		return "no fault stands"
	}
	f := t.Faults[0]
	if f.Action != "replace" || f.Part.Kind == "" {
		return strings.TrimSpace(f.Reason + " " + f.Subject)
	}
	return fmt.Sprintf("replace %s %s", f.Part.Kind, cmp.Or(f.Part.Location, f.Subject))
}

func (f Fault) print(d document, number int) {
	d.section("## Fault %s: %s", fmt.Sprint(number), f.Reason)
	d.item("Severity", f.Severity)
	if f.Part.Kind != "" {
		d.item("Part", f.Part.Kind)
		d.item("Location", cmp.Or(f.Part.Location, notKnown))
		d.item("Serial number", cmp.Or(f.Part.Serial, notKnown))
		d.item("Model", f.Part.Model)
		d.item("Firmware", f.Part.Firmware)
	}
	d.item("The host calls it", f.Subject)
	d.item("Since", stamp(f.Since))
	d.item("Evidence", f.Evidence)
	d.item("Action", f.Action)
	d.item("What to do", f.Remedy)
	d.item("It clears", f.Clears)
}

func (t *Ticket) printEarlier(d document) {
	d.section("## Earlier faults")
	if len(t.Earlier) == 0 {
		d.line("None is on record.")
	}
	for _, e := range t.Earlier {
		if e.Kind == nodeapi.ReplacedEntry {
			d.line("- %s: replaced %s. The new one is %s.", stamp(e.Time), e.Part.String(), e.NewPart.String())
			continue
		}
		end := "It was not seen to end"
		if e.EndedBy == nodeapi.EndedByChange {
			end = "It changed at " + stamp(e.Ended)
		} else if !e.Ended.IsZero() {
			end = fmt.Sprintf("It ended at %s, by %s", stamp(e.Ended), cmp.Or(e.EndedBy, "recovery"))
		}
		details := slices.DeleteFunc([]string{e.Subject, e.Message, e.Part.String()}, func(s string) bool { return s == "" })
		d.line("- %s: %s (%s): %s. %s.", stamp(e.Time), e.Reason, e.Severity, strings.Join(details, "; "), end)
	}
	for _, note := range t.Notes {
		d.paragraph("%s", note)
	}
}

func (t *Ticket) printFirmware(d document) {
	d.section("## Firmware and software")
	var seen []nodeapi.Part
	for _, p := range t.Parts {
		kind := nodeapi.Part{Kind: p.Kind, Model: p.Model, Firmware: p.Firmware}
		if p.Firmware == "" || slices.Contains(seen, kind) {
			continue
		}
		seen = append(seen, kind)
		if p.Kind == nodeapi.MachineKind {
			d.item("BIOS", p.Firmware)
		} else {
			d.item(strings.TrimSpace(p.Kind+" "+p.Model), p.Firmware)
		}
	}
	d.item("Kernel", cmp.Or(t.Kernel, notKnown))
	d.item("Operating system", t.OS)
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// A document takes Markdown only as a format. Every argument is escaped, since firmware wrote most of them.
type document struct{ text *strings.Builder }

func (d document) line(format string, texts ...string) {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = Escape(text)
	}
	fmt.Fprintf(d.text, format+"\n", args...)
}

func (d document) paragraph(format string, texts ...string) {
	d.line("")
	d.line(format, texts...)
}

func (d document) section(format string, texts ...string) {
	d.paragraph(format, texts...)
	d.line("")
}

// item prints nothing for an empty value.
func (d document) item(label, value string) {
	if value != "" {
		d.line("- **%s:** %s", label, value)
	}
}

var (
	// Entities, since some ticket systems look for HTML before they look for backslashes. Bare
	// addresses and mentions are broken up too, or they would become links.
	escaper = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "](", `\]\(`, "]", `\]`, "|", `\|`, "~", `\~`, "$", "&#36;",
		"<", "&lt;", ">", "&gt;", "&", "&amp;", "://", "&#58;//", "www.", "www&#46;", "@", "&#64;",
	)
	underscores = regexp.MustCompile(`[[:alnum:]]*_[[:alnum:]_]*`)
)

// Escape keeps text from being read as Markdown within a line. It leaves a slot such as DIMM_A1 as
// it is, for people to copy: an underscore within a word means nothing.
func Escape(text string) string {
	return underscores.ReplaceAllStringFunc(escaper.Replace(nodeapi.Clean(text)), func(word string) string {
		if strings.Trim(word, "_") == word {
			return word
		}
		return strings.ReplaceAll(word, "_", `\_`)
	})
}
