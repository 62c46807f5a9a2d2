package rig

import (
	"strconv"
	"strings"
)

// Metrics is a page in Prometheus's text format.
type Metrics string

// Sum adds up the samples of a metric whose line has every one of the labels, written as name="value".
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
lines:
	for line := range strings.Lines(string(m)) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, "{"+label) && !strings.Contains(line, ","+label) {
				continue lines
			}
		}
		fields := strings.Fields(line)
		value, _ := strconv.ParseFloat(fields[len(fields)-1], 64) // a sample always ends in a number
		sum += value
	}
	return sum
}
