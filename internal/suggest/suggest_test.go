package suggest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotestcell/internal/suggest"
)

func TestHintNamesOnlyACloseWord(t *testing.T) {
	validWords := []string{"text", "time", "%rm"}
	for word, expected := range map[string]string{"txet": " (did you mean text?)", "timee": " (did you mean time?)", "%ll": "", "profile": "", "": ""} {
		assert.Equal(t, expected, suggest.Hint(word, validWords), word)
	}
}
