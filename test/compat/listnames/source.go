package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"nodefit.io/nodefit/test/lab"
)

const module = "nodefit.io/nodefit"

// source is the product's code with its types: everything but tests and their helpers.
type source struct {
	files []*ast.File
	info  *types.Info
}

// A listedPackage is one answer of "go list".
type listedPackage struct {
	ImportPath, Dir  string
	Export           string // the file that holds its compiled types
	GoFiles, Imports []string
}

func (p listedPackage) isProduct() bool {
	return strings.HasPrefix(p.ImportPath, module+"/") && !strings.HasPrefix(p.ImportPath, module+"/test/") &&
		!slices.Contains(p.Imports, "testing")
}

func loadSource() (*source, error) {
	all, err := goList("./...")
	if err != nil {
		return nil, err
	}
	args := []string{"-export", "-deps"}
	for _, pkg := range all {
		if pkg.isProduct() {
			args = append(args, pkg.ImportPath)
		}
	}
	compiled, err := goList(args...)
	if err != nil {
		return nil, err
	}
	exports := map[string]string{}
	for _, pkg := range compiled {
		exports[pkg.ImportPath] = pkg.Export
	}
	positions := token.NewFileSet()
	checker := types.Config{Importer: importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})}
	code := &source{info: &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Instances: map[*ast.Ident]types.Instance{},
		Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
	}}
	for _, pkg := range compiled {
		if !pkg.isProduct() {
			continue
		}
		var files []*ast.File
		for _, name := range pkg.GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
		if _, err := checker.Check(pkg.ImportPath, positions, files, code.info); err != nil {
			return nil, err
		}
		code.files = append(code.files, files...)
	}
	return code, nil
}

// goList uses the settings of the lab's builds, so that nothing is compiled twice.
func goList(args ...string) (packages []listedPackage, err error) {
	cmd := exec.Command("go", append([]string{"list", "-tags", lab.BuildTags, "-json=ImportPath,Dir,Export,GoFiles,Imports"}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off"), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var pkg listedPackage
		if err := decoder.Decode(&pkg); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		packages = append(packages, pkg)
	}
	return packages, nil
}

// nodes yields every piece of syntax.
func (s *source) nodes() iter.Seq[ast.Node] {
	return func(yield func(ast.Node) bool) {
		for _, file := range s.files {
			for node := range ast.Preorder(file) {
				if !yield(node) {
					return
				}
			}
		}
	}
}

// structs returns every struct type that the code spells out, named or not.
func (s *source) structs() (all []*types.Struct) {
	for node := range s.nodes() {
		if syntax, ok := node.(*ast.StructType); ok {
			all = append(all, s.info.TypeOf(syntax).(*types.Struct))
		}
	}
	return all
}

// constantString returns the value of a node that is a constant string.
func (s *source) constantString(node ast.Node) (string, bool) {
	expr, _ := node.(ast.Expr)
	if value := s.info.Types[expr].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value), true
	}
	return "", false
}

// callee returns the full name of the function or method that is called, if it has one.
func (s *source) callee(call *ast.CallExpr) string {
	if function, ok := s.info.Uses[lastName(call.Fun)].(*types.Func); ok {
		return function.FullName()
	}
	return ""
}

// lastName returns the f of f, x.f and x.f[T], or nil.
func lastName(expr ast.Expr) *ast.Ident {
	switch e := expr.(type) {
	case *ast.Ident:
		return e
	case *ast.SelectorExpr:
		return e.Sel
	case *ast.IndexExpr:
		return lastName(e.X)
	}
	return nil
}
