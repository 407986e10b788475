package main

import (
	"cmp"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// A jsonField is one key of a JSON object.
type jsonField struct {
	key  string
	kind types.Type
}

// jsonFields returns the keys that encoding/json gives a struct.
func jsonFields(s *types.Struct) (fields []jsonField) {
	for i := range s.NumFields() {
		field := s.Field(i)
		key, _, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ",")
		embedded, isStruct := withoutPointer(field.Type()).Underlying().(*types.Struct)
		switch {
		case key == "-":
		case key == "" && field.Embedded() && isStruct:
			fields = append(fields, jsonFields(embedded)...)
		case field.Exported():
			fields = append(fields, jsonField{cmp.Or(key, field.Name()), field.Type()})
		}
	}
	return fields
}

func withoutPointer(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// jsonPaths returns the path of every key within a type, such as
// "gates[].taint.key". A "*" stands for any key of a map. It stops at the types
// of other modules, whose keys are not ours to keep.
func jsonPaths(t types.Type) []string { return pathsBelow("", t, nil) }

func pathsBelow(path string, t types.Type, enclosing []*types.Struct) (paths []string) {
	t = types.Unalias(withoutPointer(t))
	switch kind := t.Underlying().(type) {
	case *types.Slice:
		return pathsBelow(path+"[]", kind.Elem(), enclosing)
	case *types.Array:
		return pathsBelow(path+"[]", kind.Elem(), enclosing)
	case *types.Map:
		return pathsBelow(join(path, "*"), kind.Elem(), enclosing)
	case *types.Struct:
		named, isNamed := t.(*types.Named)
		if isNamed && !strings.HasPrefix(named.Obj().Pkg().Path(), module) || slices.Contains(enclosing, kind) {
			return nil
		}
		for _, field := range jsonFields(kind) {
			paths = append(paths, join(path, field.key))
			paths = append(paths, pathsBelow(join(path, field.key), field.kind, append(enclosing, kind))...)
		}
	}
	return paths
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }
