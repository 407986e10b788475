package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// flagLine matches "  -o, --output format" and "      --config file".
var flagLine = regexp.MustCompile(`^  (?:(-\w), |    )(--[\w-]+)`)

// addCommands adds a command with its flags, and all commands below it, from
// their --help. The first word of the command is the program's name.
func addCommands(found names, binary string, command ...string) error {
	name := strings.Join(command, " ")
	out, err := exec.Command(binary, slices.Concat(command[1:], []string{"--help"})...).Output()
	if err != nil {
		return fmt.Errorf("%s --help: %w", name, err)
	}
	found.add("command", name)
	// Flags come after "Usage:", and the text before it may quote some.
	_, help, _ := strings.Cut(string(out), "Usage:\n")
	for section := range strings.SplitSeq(help, "\n\n") {
		heading, body, _ := strings.Cut(section, "\n")
		switch {
		case strings.HasSuffix(heading, "Flags:"):
			addFlags(found, name, body)
		case heading == "Aliases:":
			for _, alias := range strings.Split(strings.TrimSpace(body), ", ")[1:] {
				found.add("command", name, "alias", alias)
			}
		case strings.HasSuffix(heading, "Commands:"):
			for line := range strings.Lines(body) {
				if err := addCommands(found, binary, slices.Concat(command, strings.Fields(line)[:1])...); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// addFlags gives a shorthand a line of its own, so that gaining one removes no line.
func addFlags(found names, command, help string) {
	for line := range strings.Lines(help) {
		if m := flagLine.FindStringSubmatch(line); m != nil {
			shorthand, long := m[1], m[2]
			found.add("flag", command, long)
			if shorthand != "" {
				found.add("flag", command, long, shorthand)
			}
		}
	}
}
