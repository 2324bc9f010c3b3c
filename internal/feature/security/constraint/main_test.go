package constraint

import (
	"flag"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	// The command line may still ask for another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
