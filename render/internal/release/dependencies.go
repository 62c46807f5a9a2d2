package release

import "context"

// Dependencies is what a finished render took from its Options. The zero value is for a render with no chart.
type Dependencies struct {
	// These are fingerprints: of the record that the render read, of the one that it returned, and of that one once it is applied.
	given, returned, applied string
	// proposed has the values that the render generated.
	proposed map[string]string
	// live has a digest of each answer of Options.Live.
	live map[liveQuery]string
}

// Dependencies describes the render that returned a record.
func (t *Tracker) Dependencies(result Record) Dependencies {
	if t.record == nil {
		return Dependencies{}
	}
	d := Dependencies{given: t.record.Fingerprint(), returned: result.Fingerprint(), applied: result.AsApplied().Fingerprint(),
		proposed: result.Proposed, live: map[liveQuery]string{}}
	for q, answer := range t.live {
		d.live[q] = digestOf(answer)
	}
	return d
}

// Hold reports whether a render with these options would give the same releases and values again.
func (d Dependencies) Hold(ctx context.Context, options Options) bool {
	if d.given == "" {
		return true
	}
	record, err := options.ReadRecord(ctx)
	if err != nil {
		return false
	}
	switch record.Fingerprint() {
	case d.applied:
		return true
	case d.returned:
		return d.hasSameLiveObjects(ctx, options.Live)
	case d.given:
		return d.isProposedIn(record) && d.hasSameLiveObjects(ctx, options.Live)
	}
	return false
}

func (d Dependencies) isProposedIn(record Record) bool {
	for key, entry := range d.proposed {
		if record.Proposed[key] != entry {
			return false
		}
	}
	return true
}

func (d Dependencies) hasSameLiveObjects(ctx context.Context, live Reader) bool {
	for q, digest := range d.live {
		answer, err := q.ask(ctx, live)
		if err != nil || digestOf(answer) != digest {
			return false
		}
	}
	return true
}
