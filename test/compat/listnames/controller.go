package main

import (
	"errors"
	"go/ast"
	"go/types"
	"reflect"
	"strings"
)

// addController adds the controller's flags, config keys and metrics.
func addController(found names, code *source, binary string) error {
	addControllerMetrics(found, code)
	for _, s := range code.structs() {
		for i := range s.NumFields() {
			if yamlKey(s, i) == "deadAgents" {
				addControllerKeys(found, "", s)
				return addCommands(found, binary, "nodefit-controller")
			}
		}
	}
	return errors.New("the controller's config has lost the key deadAgents")
}

func yamlKey(s *types.Struct, field int) string { return reflect.StructTag(s.Tag(field)).Get("yaml") }

func addControllerKeys(found names, path string, s *types.Struct) {
	for i := range s.NumFields() {
		key := yamlKey(s, i)
		if key == "" {
			continue
		}
		key = join(path, key)
		found.add("controller-config", key)
		value := s.Field(i).Type().Underlying()
		if entries, ok := value.(*types.Map); ok {
			key, value = join(key, "*"), entries.Elem().Underlying()
		}
		if inner, ok := value.(*types.Struct); ok {
			addControllerKeys(found, key, inner)
		}
	}
}

// addControllerMetrics finds the calls of promauto, which only the controller uses.
func addControllerMetrics(found names, code *source) {
	for node := range code.nodes() {
		call, ok := node.(*ast.CallExpr)
		if !ok || !strings.Contains(code.callee(call), "promauto.Factory).New") {
			continue
		}
		var name string
		for _, field := range fieldsSet(code, call.Args[0].(*ast.CompositeLit)) {
			if text, _ := code.constantString(field.value); field.name == "Name" {
				name = "nodefit_controller_" + text
			}
		}
		found.add("metric", name)
		if labels, ok := call.Args[len(call.Args)-1].(*ast.CompositeLit); ok {
			for _, element := range labels.Elts {
				if label, ok := code.constantString(element); ok {
					found.add("metric", name, label)
				}
			}
		}
	}
}
