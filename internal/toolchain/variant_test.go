package toolchain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachVariantHasItsOwnLibraryAndFlags(t *testing.T) {
	t.Setenv("GOFLAGS", "")
	libraryDirs := map[string]bool{}
	for variant, expectedSetting := range map[Variant]string{
		{}:                        "GOFLAGS=-buildvcs=false",
		{Race: true}:              "GOFLAGS=-buildvcs=false -race -gcflags=gotestcell/...=-d=checkptr=0",
		{Tags: "a,b"}:             "GOFLAGS=-buildvcs=false -tags=a,b",
		{Race: true, Tags: "a,b"}: "GOFLAGS=-buildvcs=false -race -tags=a,b -gcflags=gotestcell/...=-d=checkptr=0",
	} {
		derived, err := sharedToolchain.WithVariant(variant)
		require.NoError(t, err)
		assert.Contains(t, derived.library().buildEnv(nil), expectedSetting)
		libraryDirs[derived.library().dir] = true
	}
	assert.Len(t, libraryDirs, 4)
}
