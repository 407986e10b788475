package pattern

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnyFlippedBitIsFoundAndPlaced(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	block := make([]byte, 4096)
	for _, p := range []Pattern{Address(), Address().Inverted(), Solid(0), Solid(0x55).Inverted(), Random(7)} {
		for range 200 {
			address, bit := random.Uint64N(1<<40)*8, random.Uint64N(8*4096)
			p.Fill(block, address)
			require.Nil(t, p.Verify(block, address))
			block[bit/8] ^= 1 << (bit % 8)
			m := p.Verify(block, address)
			require.NotNil(t, m, p.Name)
			assert.Equal(t, address+bit/64*8, m.Address)
			assert.Equal(t, uint64(1)<<(bit%64), m.Got^m.Want)
		}
	}
}

func TestMisplacedAndStaleBlocksAreFound(t *testing.T) {
	block := make([]byte, 4096)
	for _, p := range []Pattern{Address(), Random(7)} {
		p.Fill(block, 0)
		assert.NotNil(t, p.Verify(block, 4096), p.Name)
		assert.NotNil(t, Random(8).Verify(block, 0), p.Name)
		m := p.Inverted().Verify(block, 0)
		require.NotNil(t, m)
		assert.Equal(t, allBits, m.Got^m.Want)
	}
}
