package main

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// kubernetesDefinitions describes the values that the chart passes on as they are. The API server
// would drop a misspelt key among them with no more than a warning.
func kubernetesDefinitions() map[string]*schema {
	definitions := map[string]*schema{}
	for _, t := range []reflect.Type{
		reflect.TypeFor[corev1.EnvVar](),
		reflect.TypeFor[corev1.ResourceRequirements](),
		reflect.TypeFor[corev1.SecurityContext](),
		reflect.TypeFor[corev1.Toleration](),
		reflect.TypeFor[corev1.Volume](),
		reflect.TypeFor[corev1.VolumeMount](),
		reflect.TypeFor[metav1.LabelSelector](),
	} {
		definitions[t.Name()] = schemaOf(t)
	}
	return definitions
}

func schemaOf(t reflect.Type) *schema {
	s := &schema{}
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()): // such as a quantity
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem())
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		s.Items = schemaOf(t.Elem())
	case t.Kind() == reflect.Struct:
		s.Properties, s.Others = map[string]*schema{}, refused
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				s.Properties[name] = schemaOf(field.Type)
			} else if field.Anonymous {
				maps.Copy(s.Properties, schemaOf(field.Type).Properties)
			}
		}
	}
	return s
}
