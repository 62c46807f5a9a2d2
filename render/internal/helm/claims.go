package helm

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Overlays can include one chart twice, under one release name and namespace. Each copy claims a number
// in the record, and its values are recorded under that, not under its place, which may change.

const placeSeparator = "\n"

// claim returns the name under which the values of the release at a place are recorded.
func (r *record) claim(release, chart, place string) string {
	copies := release + "/" + chart + placeSeparator
	r.claimed = copies + place
	r.number = r.stored[r.claimed]
	taken := map[string]bool{}
	for key, number := range r.stored {
		if strings.HasPrefix(key, copies) {
			taken[number] = true
		}
	}
	for n := 0; r.number == ""; n++ {
		if !taken[strconv.Itoa(n)] {
			r.number = strconv.Itoa(n)
		}
	}
	if r.number == "0" {
		return release
	}
	return release + "#" + r.number
}

// Inherit is for a record and the claims of a render that was given it. Where a copy is new and one
// has gone, it has moved: the returned record gives it the claim of the nearest such place.
func Inherit(record map[string]string, claims []string) (_ map[string]string, changed bool) {
	type move struct {
		from, to string
		distance int
	}
	var moves []move
	for from := range record {
		copies, _, isClaim := strings.Cut(from, placeSeparator)
		if !isClaim || slices.Contains(claims, from) {
			continue
		}
		for _, to := range claims {
			if record[to] == "" && strings.HasPrefix(to, copies+placeSeparator) {
				moves = append(moves, move{from, to, levenshtein.ComputeDistance(from, to)})
			}
		}
	}
	slices.SortFunc(moves, func(a, b move) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
	})
	record = maps.Clone(record)
	for _, m := range moves {
		if record[m.from] != "" && record[m.to] == "" {
			record[m.to] = record[m.from]
			delete(record, m.from)
		}
	}
	return record, len(moves) > 0
}
