//go:build linux

// Package bench measures Slipway against baselines from the same run. `make bench` runs it.
package bench

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-project/slipway/test/testcluster"
)

// clients is how many requests are in flight when many objects are made.
const clients = 8

var table []string

func TestMain(m *testing.M) {
	code := testcluster.Main(m)
	if len(table) > 0 {
		out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintf(out, "\nWHAT\tRATIO\tRANGE\tTARGET\tMEASURED\tBASELINE\n%s", strings.Join(table, ""))
		_ = out.Flush()
	}
	os.Exit(code)
}

// pairs holds measurements, each beside a baseline that was taken just before or after it.
type pairs struct{ measured, baseline, ratios []float64 }

func (p *pairs) add(measured, baseline float64) {
	p.measured, p.baseline, p.ratios = append(p.measured, measured), append(p.baseline, baseline), append(p.ratios, measured/baseline)
}

// alternate takes n pairs. The two sides take turns to go first, so that neither always finds the machine warm.
func alternate(n int, measured, baseline func() float64) (p pairs) {
	for i := range n {
		if i%2 == 0 {
			first := baseline()
			p.add(measured(), first)
		} else {
			first := measured()
			p.add(first, baseline())
		}
	}
	return p
}

func (p *pairs) report(b *testing.B, what, unit, target string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(p.ratios), strings.NewReplacer(" ", "-", ",", "").Replace(what))
	table = append(table, fmt.Sprintf("%s\t%.2fx\t%.2f-%.2f\t%s\t%.4g %s\t%.4g %s\n",
		what, median(p.ratios), slices.Min(p.ratios), slices.Max(p.ratios), target, median(p.measured), unit, median(p.baseline), unit))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func seconds(do func()) float64 {
	began := time.Now()
	do()
	return time.Since(began).Seconds()
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// inParallel calls do for n names.
func inParallel(b *testing.B, n int, do func(name string) error) {
	b.Helper()
	var group errgroup.Group
	group.SetLimit(clients)
	for i := range n {
		group.Go(func() error { return do("n" + strconv.Itoa(i)) })
	}
	must(b, group.Wait())
}
