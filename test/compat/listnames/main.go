// Listnames prints the public names of the nodefit in the working directory,
// one a line, each after a word for its kind.
//
//	listnames AGENT-BINARY PLUGIN-BINARY [CONTROLLER-BINARY]
//
// No line depends on where code lives or on an unexported name, so moving and
// renaming code changes nothing. It is also compiled inside the first release,
// so it uses only the standard library and what that release has.
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// names is a set of lines.
type names map[string]bool

func (n names) add(words ...string) { n[strings.Join(words, " ")] = true }

func main() {
	found, err := list(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "listnames:", err)
		os.Exit(1)
	}
	fmt.Println(strings.Join(slices.Sorted(maps.Keys(found)), "\n"))
}

func list(args []string) (names, error) {
	if len(args) < 2 {
		return nil, errors.New("name the agent's binary and the plugin's")
	}
	agent, plugin := args[0], args[1]
	code, err := loadSource()
	if err != nil {
		return nil, err
	}
	found := names{}
	addConstants(found, code)
	addAnswers(found, code)
	err = errors.Join(
		addCommands(found, agent, "nodefit"),
		addCommands(found, plugin, "kubectl-nodefit"),
		addDocuments(found, code),
		addDeclared(found, agent),
		addConfigKeys(found, code),
	)
	if len(args) > 2 {
		err = errors.Join(err, addController(found, code, args[2]))
	}
	return found, errors.Join(err, checkEveryOutputIsADocument(found))
}
