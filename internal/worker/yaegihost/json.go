package yaegihost

import (
	"encoding/json"
	"reflect"

	"github.com/traefik/yaegi/stdlib"
)

// jsonMapTypes extends stdlib.MapTypes: it lists, by function, the interfaces in which yaegi wraps
// an argument so that the library can call its interpreted methods.
var jsonMapTypes = map[reflect.Value][]reflect.Type{
	reflect.ValueOf(json.MarshalIndent): stdlib.MapTypes[reflect.ValueOf(json.Marshal)],
	reflect.ValueOf(unmarshalJSON):      stdlib.MapTypes[reflect.ValueOf(json.Unmarshal)],
}

// unmarshalJSON replaces json.Unmarshal. If target has interpreted methods, yaegi passes a wrapper
// struct by value, which json.Unmarshal would reject as a non-pointer.
func unmarshalJSON(data []byte, target any) error {
	value := reflect.ValueOf(target)
	if value.Kind() == reflect.Struct && value.Type().PkgPath() == "github.com/traefik/yaegi/stdlib" {
		pointer := reflect.New(value.Type())
		pointer.Elem().Set(value)
		target = pointer.Interface()
	}
	return json.Unmarshal(data, target)
}
