// Command bench measures the daemon from outside, each time on a new cluster, and prints every figure
// beside its limit. Times are ratios to a serial server-side apply of the same objects in the same
// run, so they carry over between machines. It reads memory from /proc, and so needs Linux.
package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"moor.dev/moor/e2e/internal/rig"
)

var (
	only      = flag.String("only", "", "comma-separated scenarios (default all)")
	runs      = flag.Int("runs", 1, "runs of each scenario; each figure is their median")
	apps      = flag.Int("apps", 250, "applications, of four objects each, for speed, restart and unmanaged")
	largeApps = flag.Int("large-apps", 2500, "applications for large")
	syncs     = flag.Int("syncs", 1000, "Syncs for syncs")
	unmanaged = flag.Int("unmanaged", 50000, "others' objects for unmanaged")
	commits   = flag.Int("commits", 1000, "commits for commits; the end is compared with the first tenth")
)

type scenario struct {
	name, about string
	measure     func(rig.T) []figure
}

var scenarios = []scenario{
	{"speed", "a cold pass, one change, drift repair and rest", func(t rig.T) []figure { return speed(t, *apps, 0.6, 60) }},
	{"large", "the same with ten times the objects", func(t rig.T) []figure { return speed(t, *largeApps, 0.75, 250) }},
	{"syncs", "many Syncs of one repository", manySyncs},
	{"restart", "a restart with nothing changed", restart},
	{"unmanaged", "memory beside objects that moor does not manage", besideUnmanaged},
	{"commits", "growth over many commits", manyCommits},
}

type figure struct {
	name         string
	value, limit float64
}

// fact is a figure with no limit.
func fact(name string, value float64) figure { return figure{name, value, math.Inf(1)} }

func main() {
	flag.Usage = usage
	flag.Parse()
	chosen := choose()
	fmt.Println("The baseline is", baselineName())
	var over []string
	for _, s := range chosen {
		fmt.Printf("\n%s: %s (runs: %d)\n", s.name, s.about, *runs)
		for _, f := range medians(s) {
			verdict := fmt.Sprintf("limit %g", f.limit)
			if math.IsInf(f.limit, 1) {
				verdict = ""
			} else if f.value > f.limit || math.IsNaN(f.value) {
				verdict += "  OVER"
				over = append(over, s.name+": "+f.name)
			}
			fmt.Printf("  %-42s %10.3f   %s\n", f.name, f.value, verdict)
		}
	}
	if len(over) > 0 {
		fmt.Println("\nOver the limit:", strings.Join(over, "; "))
		os.Exit(1)
	}
	fmt.Println("\nAll within the limits.")
}

func usage() {
	fmt.Fprintln(os.Stderr, "Scenarios:")
	for _, s := range scenarios {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", s.name, s.about)
	}
	fmt.Fprintln(os.Stderr, "The baseline is $KUBECTL, else kubectl from PATH, else client-go.\nFlags:")
	flag.PrintDefaults()
}

func choose() (chosen []scenario) {
	names := strings.FieldsFunc(*only, func(r rune) bool { return r == ',' })
	for _, s := range scenarios {
		if len(names) == 0 || slices.Contains(names, s.name) {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) < len(names) || flag.NArg() > 0 || min(*runs, *apps, *largeApps, *syncs, *commits/10) < 1 {
		usage()
		os.Exit(2)
	}
	return chosen
}

func medians(s scenario) []figure {
	results := make([][]figure, *runs)
	for i := range results {
		if !rig.Run(func(t rig.T) { results[i] = s.measure(t) }) {
			os.Exit(1)
		}
	}
	figures := slices.Clone(results[0])
	for i := range figures {
		var values []float64
		for _, result := range results {
			values = append(values, result[i].value)
		}
		figures[i].value = median(values)
	}
	return figures
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// apart runs one measurement and ends its processes, so that they do not disturb the next.
func apart(t rig.T, measure func(rig.T) float64) (result float64) {
	if !rig.Within(t.Context(), func(t rig.T) { result = measure(t) }) {
		t.Fatalf("the measurement failed")
	}
	return result
}
