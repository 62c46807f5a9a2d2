package directive

import (
	"fmt"
	"slices"
	"strings"
)

// occasion is a set of the kinds of pass in which a hook takes part.
type occasion int

const (
	never   occasion = 0
	install occasion = 1
	upgrade occasion = 2
)

// hookEvent is one item of a hook annotation.
type hookEvent struct {
	mark
	phase int
	on    occasion
	// missed is set when the hook's author counts on an event that moor never fires.
	missed bool
}

func hook(phase int, on occasion) func(*reading, mark) {
	return func(r *reading, m mark) { r.addEvent(hookEvent{mark: m, phase: phase, on: on}) }
}

func neverFires(r *reading, m mark) { r.addEvent(hookEvent{mark: m, missed: true}) }

func (r *reading) addEvent(event hookEvent) {
	if strings.HasPrefix(event.key, argo) {
		r.argo = append(r.argo, event)
	} else {
		r.helm = append(r.helm, event)
	}
}

// settleHook follows Argo CD in letting its own annotations override Helm's: charts that serve both
// tools carry both, and on purpose with different values.
func (r *reading) settleHook() {
	events := r.argo
	if len(events) == 0 {
		events = r.helm
	}
	if len(events) == 0 || r.Skip {
		return
	}
	if !slices.ContainsFunc(r.waves, func(c claim[int]) bool { return !isOwn(c.by.key) }) {
		r.waves = append(r.waves, r.weights...)
	}
	installs, upgrades := phases(events, install), phases(events, upgrade)
	r.Hook, r.OnInstall, r.OnUpgrade = true, len(installs) > 0, len(upgrades) > 0
	r.Skip = !r.OnInstall && !r.OnUpgrade
	for _, event := range events {
		if event.missed && r.Skip {
			r.warnings = append(r.warnings, fmt.Sprintf("%s is a hook that moor never runs, so the object is not applied", event.mark))
		} else if event.missed {
			r.warnings = append(r.warnings, fmt.Sprintf("%s is not honoured: the hook runs for its other events only", event.mark))
		}
	}
	if r.Skip {
		return
	}
	r.InstallWave.Phase = slices.Concat(installs, upgrades)[0]
	r.Wave.Phase = slices.Concat(upgrades, installs)[0]
	r.manyPhases = len(installs) > 1 || len(upgrades) > 1
}

// phases returns the phases in which the hook takes part on an occasion, earliest first.
func phases(events []hookEvent, on occasion) []int {
	var found []int
	for _, event := range events {
		if event.on&on != 0 {
			found = append(found, event.phase)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
