package fuzz

import (
	"math/bits"
	"math/rand/v2"
)

// random is the wyrand generator. A mutation draws about ten numbers, and math/rand would make two calls for each.
// It implements rand.Source.
type random struct{ state uint64 }

// Uint64 returns the next number.
func (r *random) Uint64() uint64 {
	r.state += 0xa0761d6478bd642f
	high, low := bits.Mul64(r.state, r.state^0xe7037ed1a0b428db)
	return high ^ low
}

// IntN returns a number in [0, n). Its bias is less than n / 2⁶⁴.
func (r *random) IntN(n int) int {
	high, _ := bits.Mul64(r.Uint64(), uint64(n))
	return int(high)
}

// Float64 is rand.Float64.
func (r *random) Float64() float64 { return rand.New(r).Float64() }

// NormFloat64 is rand.NormFloat64.
func (r *random) NormFloat64() float64 { return rand.New(r).NormFloat64() }
