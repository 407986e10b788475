// Apidiff prints each change between two copies of a Go module that could stop
// someone else's program from compiling. It prints nothing if there is none.
//
//	apidiff OLD-FOLDER NEW-FOLDER
//
// It is a module of its own because its libraries ask for newer versions of
// golang.org/x/net and others than the agent and the control plane are built with.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "apidiff:", err)
		os.Exit(1)
	}
}

func run(folders []string) error {
	if len(folders) != 2 {
		return errors.New("name the old folder and the new one")
	}
	before, err := loadPublic(folders[0])
	if err != nil {
		return fmt.Errorf("%s: %w", folders[0], err)
	}
	after, err := loadPublic(folders[1])
	if err != nil {
		return fmt.Errorf("%s: %w", folders[1], err)
	}
	for _, change := range apidiff.ModuleChanges(before, after).Changes {
		if !change.Compatible {
			fmt.Println(change.Message)
		}
	}
	return nil
}

// loadPublic compiles the public packages of the module in a folder.
func loadPublic(dir string) (*apidiff.Module, error) {
	all, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	var module apidiff.Module
	var paths []string
	for _, pkg := range all {
		if isPublic(pkg) {
			module.Path = pkg.Module.Path
			paths = append(paths, pkg.PkgPath)
		}
	}
	if len(paths) == 0 {
		return nil, errors.New("it holds no public package")
	}
	public, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, paths...)
	if err != nil {
		return nil, err
	}
	for _, pkg := range public {
		if len(pkg.Errors) > 0 {
			return nil, pkg.Errors[0]
		}
		module.Packages = append(module.Packages, pkg.Types)
	}
	return &module, nil
}

// isPublic is false for programs, for test/ and for any internal/.
func isPublic(pkg *packages.Package) bool {
	if pkg.Module == nil || pkg.Name == "main" {
		return false
	}
	folders := strings.Split(strings.TrimPrefix(pkg.PkgPath, pkg.Module.Path+"/"), "/")
	return folders[0] != "test" && !slices.Contains(folders, "internal")
}
