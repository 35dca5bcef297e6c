package goruntime

import (
	"go/types"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVerifyTestingFields(t *testing.T) {
	assert.NoError(t, VerifyTestingFields())

	owner := reflect.TypeFor[testing.T]()
	missing := privateField{owner, "tstate.absent", "bool"}
	assert.ErrorContains(t, missing.verify(), "field testing.T.tstate.absent does not exist")
	mistyped := privateField{owner, "done", "int"}
	assert.ErrorContains(t, mistyped.verify(), "field testing.T.done has type bool")
}

func TestTestingFieldsMatchGOROOT(t *testing.T) {
	for _, field := range listTestingFields() {
		object := lookupInGOROOT(t, field.owner.String())
		for name := range strings.SplitSeq(field.path, ".") {
			object, _, _ = types.LookupFieldOrMethod(object.Type(), true, object.Pkg(), name)
			require.NotNil(t, object, "%v.%s", field.owner, field.path)
		}
		expected := strings.ReplaceAll(field.typeName, " ", "") // reflect formats struct{} with a space
		assert.Equal(t, expected, strings.ReplaceAll(types.TypeString(object.Type(), (*types.Package).Name), "[]byte", "[]uint8"), "%v.%s", field.owner, field.path)
	}
}
