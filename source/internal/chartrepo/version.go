package chartrepo

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"
)

// choose returns the position of wanted itself, or else of the highest version in that range.
// As in helm, a range takes a pre-release only if it names one.
func choose(versions []string, wanted string) (int, error) {
	if i := slices.Index(versions, wanted); i >= 0 && wanted != "" {
		return i, nil
	}
	constraint, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	if err != nil {
		return 0, fmt.Errorf("%q is not a version, or a range such as ^1.2", wanted)
	}
	var best, newest *semver.Version
	position := 0
	for i, text := range versions {
		version, err := semver.NewVersion(text)
		if err != nil {
			continue
		}
		if newest == nil || version.GreaterThan(newest) {
			newest = version
		}
		if constraint.Check(version) && (best == nil || version.GreaterThan(best)) {
			best, position = version, i
		}
	}
	switch {
	case newest == nil:
		return 0, fmt.Errorf("no version matches %s: the repository lists none of this chart", cmp.Or(wanted, "*"))
	case best == nil:
		return 0, fmt.Errorf("no version matches %s: the newest is %s", cmp.Or(wanted, "*"), newest.Original())
	}
	return position, nil
}
