package main

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// addAnswers adds the answers that captures hold, and their keys.
func addAnswers(found names, code *source) {
	askers := findAskers(code)
	for node := range code.nodes() {
		call, ok := node.(*ast.CallExpr)
		if !ok || !askers[code.callee(call)] {
			continue
		}
		isString := func(arg ast.Expr) bool { return code.info.TypeOf(arg) == types.Typ[types.String] }
		name := slices.IndexFunc(call.Args, isString)
		if name < 0 {
			continue
		}
		// A name that is unknown here comes from the caller of a helper.
		if answer := namePattern(code, call.Args[name]); answer != "*" {
			found.add("answer", answer)
			for _, path := range jsonPaths(code.info.Instances[lastName(call.Fun)].TypeArgs.At(0)) {
				found.add("answer", answer, path)
			}
		}
	}
}

// findAskers returns the full names of host.Ask and of the generic functions that wrap it.
func findAskers(code *source) map[string]bool {
	askers := map[string]bool{module + "/probes/host.Ask": true}
	for known := 0; known < len(askers); {
		known = len(askers)
		for node := range code.nodes() {
			function, ok := node.(*ast.FuncDecl)
			if !ok || function.Type.TypeParams == nil {
				continue
			}
			for inner := range ast.Preorder(function) {
				if call, ok := inner.(*ast.CallExpr); ok && askers[code.callee(call)] {
					askers[code.info.Defs[function.Name].(*types.Func).FullName()] = true
				}
			}
		}
	}
	return askers
}

// namePattern returns a name, or as much of it as is constant and then "*".
func namePattern(code *source, expr ast.Expr) string {
	if text, ok := code.constantString(expr); ok {
		return text
	}
	switch e := expr.(type) {
	case *ast.BinaryExpr:
		if left, ok := code.constantString(e.X); ok {
			return left + namePattern(code, e.Y)
		}
		return namePattern(code, e.X)
	case *ast.CallExpr:
		switch code.callee(e) {
		case "fmt.Sprintf":
			start, _, _ := strings.Cut(namePattern(code, e.Args[0]), "%")
			return start + "*"
		case "path.Join":
			return namePattern(code, e.Args[0]) + "/*"
		}
	case *ast.Ident:
		if value := firstValue(code, code.info.Uses[e]); value != nil {
			return namePattern(code, value)
		}
	}
	return "*"
}

// firstValue returns the x of the "variable := x" that declares a variable, or nil.
func firstValue(code *source, variable types.Object) ast.Expr {
	for node := range code.nodes() {
		if statement, ok := node.(*ast.AssignStmt); ok {
			for i, value := range statement.Rhs {
				if code.info.Defs[lastName(statement.Lhs[i])] == variable {
					return value
				}
			}
		}
	}
	return nil
}
