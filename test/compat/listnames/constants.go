package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

var (
	ourCondition = regexp.MustCompile(`^nodefit\.io/[A-Z]\w*$`)
	// ourKey matches the key of a label, an annotation or a taint, or the start of one.
	ourKey    = regexp.MustCompile(`^(nodefit\.io|readiness\.k8s\.io)/[a-z][\w.-]*[\w.]$`)
	camelCase = regexp.MustCompile(`^[A-Z][a-z][A-Za-z0-9]*$`)
)

// kubeletConditions are only read, so they are no names of ours.
var kubeletConditions = []string{"Ready", "MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable", "GracefulNodeShutdownInProgress"}

// addConstants adds the names that exist only as strings in the code: keys,
// HTTP routes, the plugin's conditions, and the reasons of conditions and Events.
func addConstants(found names, code *source) {
	for node := range code.nodes() {
		if text, ok := code.constantString(node); ok {
			addConstant(found, text, code.info.TypeOf(node.(ast.Expr)))
		}
		if call, ok := node.(*ast.CallExpr); ok {
			addRoute(found, code, call)
		}
		for _, d := range destinations(code, node) {
			if strings.HasSuffix(strings.ToLower(d.name), "reason") {
				addReasons(found, code, d.value)
			}
		}
	}
}

func addConstant(found names, text string, kind types.Type) {
	switch typeName := kind.String(); {
	case ourCondition.MatchString(text):
		found.add("condition", text)
	case ourKey.MatchString(text) && text != module:
		found.add("key", text)
	case text == "":
	case typeName == "k8s.io/api/core/v1.NodeConditionType" && !slices.Contains(kubeletConditions, text):
		found.add("condition", text)
	case strings.HasSuffix(typeName, ".Withheld"), strings.HasSuffix(typeName, "Reason") && strings.HasPrefix(typeName, module):
		found.add("reason", text)
	}
}

func addRoute(found names, code *source, call *ast.CallExpr) {
	if !strings.HasPrefix(code.callee(call), "(*net/http.ServeMux).Handle") {
		return
	}
	if pattern, ok := code.constantString(call.Args[0]); ok {
		found.add("route", pattern)
	}
}

// addReasons adds a constant, or those that cmp.Or chooses among.
func addReasons(found names, code *source, value ast.Expr) {
	if text, ok := code.constantString(value); ok && camelCase.MatchString(text) {
		found.add("reason", text)
	}
	if call, ok := value.(*ast.CallExpr); ok && code.callee(call) == "cmp.Or" {
		for _, arg := range call.Args {
			addReasons(found, code, arg)
		}
	}
}

// A destination is a variable, field, parameter or result, and the value that it is given.
type destination struct {
	name  string
	value ast.Expr
}

// destinations returns all that one piece of syntax gives a value to.
func destinations(code *source, node ast.Node) (all []destination) {
	add := func(name *ast.Ident, value ast.Expr) {
		if name != nil {
			all = append(all, destination{name.Name, value})
		}
	}
	switch n := node.(type) {
	case *ast.AssignStmt:
		for i := 0; n.Tok != token.ADD_ASSIGN && i < len(n.Rhs); i++ {
			add(lastName(n.Lhs[i]), n.Rhs[i])
		}
	case *ast.ValueSpec:
		for i, value := range n.Values {
			add(n.Names[i], value)
		}
	case *ast.CompositeLit:
		return fieldsSet(code, n)
	case *ast.CallExpr:
		if signature, ok := code.info.TypeOf(n.Fun).(*types.Signature); ok {
			return pairUp(signature.Params(), n.Args)
		}
	case *ast.FuncDecl:
		return resultsReturned(code, n)
	}
	return all
}

func fieldsSet(code *source, literal *ast.CompositeLit) (all []destination) {
	fields, ok := code.info.TypeOf(literal).Underlying().(*types.Struct)
	if !ok {
		return nil
	}
	for i, element := range literal.Elts {
		if pair, keyed := element.(*ast.KeyValueExpr); keyed {
			all = append(all, destination{lastName(pair.Key).Name, pair.Value})
		} else {
			all = append(all, destination{fields.Field(i).Name(), element})
		}
	}
	return all
}

// resultsReturned calls a result that has no name by its function's.
func resultsReturned(code *source, function *ast.FuncDecl) (all []destination) {
	results := code.info.Defs[function.Name].(*types.Func).Signature().Results()
	for node := range ast.Preorder(function) {
		if statement, ok := node.(*ast.ReturnStmt); ok {
			all = append(all, pairUp(results, statement.Results)...)
		}
	}
	for i := range all {
		if all[i].name == "" {
			all[i].name = function.Name.Name
		}
	}
	return all
}

func pairUp(variables *types.Tuple, values []ast.Expr) (all []destination) {
	for i := range min(variables.Len(), len(values)) {
		all = append(all, destination{variables.At(i).Name(), values[i]})
	}
	return all
}
