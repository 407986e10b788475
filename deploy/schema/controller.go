package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"
)

// controllerKeys describes the keys of the controller's config file. It reads them from the
// yaml tags in the program's source, because Go lets no other program import those packages.
func controllerKeys(folder string) (*schema, error) {
	structs := structTypes{}
	for _, pattern := range []string{"*.go", "internal/*/*.go"} {
		files, err := filepath.Glob(filepath.Join(folder, pattern))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if err := structs.addFile(file); err != nil {
				return nil, err
			}
		}
	}
	top := structs.keysOf("main", "Config")
	if len(top.Properties) == 0 {
		return nil, fmt.Errorf("%s has no type Config with yaml tags", folder)
	}
	return top, nil
}

// structTypes has struct types under names such as "repair.Config".
type structTypes map[string]*ast.StructType

func (all structTypes) addFile(path string) error {
	if strings.HasSuffix(path, "_test.go") {
		return nil
	}
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.TypeSpec); ok {
			if fields, ok := spec.Type.(*ast.StructType); ok {
				all[file.Name.Name+"."+spec.Name.Name] = fields
			}
		}
	}
	return nil
}

// keysOf allows any value for a type that is not one of the controller's structs.
func (all structTypes) keysOf(pkg, name string) *schema {
	s, found := &schema{}, all[pkg+"."+name]
	if found == nil {
		return s
	}
	for _, field := range found.Fields.List {
		if field.Tag == nil {
			continue
		}
		key, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("yaml"), ",")
		if key == "" || key == "-" {
			continue
		}
		value := s.key(key)
		switch t := field.Type.(type) {
		case *ast.Ident:
			*value = *all.keysOf(pkg, t.Name)
		case *ast.SelectorExpr:
			*value = *all.keysOf(fmt.Sprint(t.X), t.Sel.Name)
		}
	}
	return s
}
