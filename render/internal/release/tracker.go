package release

import (
	"context"
	"errors"
	"maps"
	"slices"

	"moor.dev/moor/api"
	"moor.dev/moor/manifest"
	"moor.dev/moor/render/internal/helm"
)

// maxRounds bounds how often a render is repeated. A generated value may be made from another, and each takes a round to adopt.
const maxRounds = 12

// Options is what a Tracker knows of the Sync.
type Options struct {
	// Owner is the owner annotation of the Sync's own objects.
	Owner    string
	TakeOver bool
	// IsTranslated is set for a Sync that `moor migrate` may have given back to Flux, and may take over again.
	IsTranslated bool
	// IsStateless is set for a caller that keeps only Record.Generated. Every release is then an install.
	IsStateless bool
	// ReadRecord is called once, when the render meets its first chart.
	ReadRecord func(context.Context) (Record, error)
	// Live reads the release's objects without watching them. It is nil when there is no cluster.
	Live Reader
	// Wait makes each call of ReadRecord and Live, so that their time does not count as the render's.
	Wait func(call func())
}

// Tracker follows the releases of one render. What a release is can depend on its finished objects, after
// overlays and transforms, so a render takes rounds: Begin, Add for each chart, and Review.
type Tracker struct {
	Options

	record *Record
	// claims has the number of each copy of a chart, and recordedClaims those that were not made by this render.
	claims, recordedClaims map[string]string
	// values has every generated value that the next round is to use. An empty one is generated again.
	values map[string]string
	// origins says where those of the values came from that are neither recorded nor new.
	origins map[string]origin
	// findings has what earlier rounds found out, by the release's ID.
	findings map[string]*findings
	// live has the answers of Options.Live.
	live  map[liveQuery]map[string]any
	round int

	// These belong to one round.
	ctx      context.Context
	cluster  *memoizedCluster
	releases []*Release
}

type origin int

const (
	// carriedOver is a recorded value that was given to a call with another key.
	carriedOver origin = iota + 1
	// adopted is a value that was taken from a live object.
	adopted
	// renewed is a value that was replaced on purpose.
	renewed
)

// findings is what a render has found out about one release.
type findings struct {
	// identified is set once the render knows where the release comes from, and exists if it has live objects.
	identified, exists bool
	// confirmed is set once an unconfirmed state has been checked, and gone if the release's objects were not there.
	// After a failed round, gone is only presumed until confirmed is set too.
	confirmed, gone bool
	// start replaces the recorded state.
	start *State
	// previous is the state that the release had under another chart.
	previous *State
	// formerValues are the values that the release used under another name.
	formerValues []Use
	jobsRenewed  bool
	// proposed has the values of new Job names, under their keys in Record.Proposed.
	proposed map[string]string
}

// NewTracker returns a Tracker that has read nothing yet.
func NewTracker(options Options) *Tracker {
	return &Tracker{
		Options: options, origins: map[string]origin{}, findings: map[string]*findings{}, live: map[liveQuery]map[string]any{},
	}
}

// Begin starts a round. The cluster answers the charts' questions, and is nil when there is none.
func (t *Tracker) Begin(ctx context.Context, cluster helm.Cluster) {
	t.ctx, t.releases = ctx, nil
	t.cluster = &memoizedCluster{Cluster: cluster, lookups: map[Query][]byte{}}
}

// Add starts to follow a chart of this round.
func (t *Tracker) Add(settings Settings) (*Release, error) {
	if t.record == nil {
		var record Record
		var err error
		t.Wait(func() { record, err = t.ReadRecord(t.ctx) })
		if err != nil {
			return nil, err
		}
		t.record, t.recordedClaims = &record, claimsIn(record.Generated)
		t.claims, t.values = maps.Clone(t.recordedClaims), map[string]string{}
		maps.Copy(t.values, record.Proposed)
		maps.Copy(t.values, record.Generated)
	}
	release := &Release{Settings: settings, tracker: t, values: t.values, answers: map[Query][]byte{}}
	t.releases = append(t.releases, release)
	return release, nil
}

// Review looks at the finished objects of a round, and reports whether the render must be repeated.
func (t *Tracker) Review(m manifest.Manifest) (again bool, err error) {
	t.releases = slices.DeleteFunc(t.releases, func(r *Release) bool { return r.id == "" })
	if len(t.releases) == 0 {
		return false, nil
	}
	t.round++
	if t.round > maxRounds {
		return false, errors.New("the charts' generated values do not settle: give the chart a value of your own for those that change")
	}
	t.assignObjects(m)
	if t.followMoves() {
		return true, nil
	}
	for _, step := range []func(*Release) (bool, error){
		t.confirm, t.takeOverAgain, t.identify, t.carryOver, t.renewJobNames, t.adoptLiveValues,
	} {
		if again, err := t.forEachRelease(step); again || err != nil {
			return again, err
		}
	}
	own := ownObjectsOf(m, t.Owner)
	for _, r := range t.releases {
		r.freezeLookups(own)
		r.freezeAPIs(own)
	}
	return false, nil
}

// ReviewFailure is Review for a round that failed. A chart may refuse to be installed over its own objects.
func (t *Tracker) ReviewFailure() (again bool, err error) {
	return t.forEachRelease(func(r *Release) (bool, error) {
		found := r.findings()
		switch {
		case r.id == "" || r.output != nil || found.identified || t.IsStateless:
			return false, nil
		case !found.gone && t.needsConfirmation(r):
			// An upgrade may need objects that are not there. The next round renders an install, and confirm looks for its objects.
			found.gone = true
			return true, nil
		case t.mayTakeOver(r):
			found.identified = true
			return t.takeOver(r, false)
		}
		return false, nil
	})
}

func (t *Tracker) forEachRelease(step func(*Release) (bool, error)) (again bool, err error) {
	var problems api.Problems
	for _, r := range t.releases {
		repeat, err := step(r)
		again = again || repeat
		problems = append(problems, api.ProblemsOf(err)...)
	}
	if len(problems) > 0 {
		return false, problems
	}
	return again, nil
}

func (t *Tracker) assignObjects(m manifest.Manifest) {
	objects := map[string][]manifest.Object{}
	for o := range m.All() {
		if release := o.Origin().Release; release != nil {
			objects[release.ID] = append(objects[release.ID], o)
		}
	}
	for _, r := range t.releases {
		r.objects = objects[r.id]
	}
}

func (t *Tracker) followMoves() bool {
	var current []string
	for _, r := range t.releases {
		current = append(current, r.claim)
	}
	claims, moved := followMoves(t.recordedClaims, current)
	if moved {
		t.recordedClaims, t.claims = claims, maps.Clone(claims)
	}
	return moved
}

// WithoutRedundantSecrets leaves out a Secret that is only kept for a chart, if the Sync also declares it elsewhere.
func (t *Tracker) WithoutRedundantSecrets(m manifest.Manifest) manifest.Manifest {
	kept := map[string][]string{}
	for _, r := range t.releases {
		if r.output != nil && len(r.output.Kept) > 0 {
			kept[r.id] = r.output.Kept
		}
	}
	if len(kept) == 0 {
		return m
	}
	isKept := func(o manifest.Object) bool {
		origin := o.Origin()
		return isSecret(o) && origin.Release != nil && slices.Contains(kept[origin.Release.ID], origin.Written.Name)
	}
	declared := map[manifest.ID]bool{}
	for o := range m.All() {
		declared[o.ID()] = declared[o.ID()] || !isKept(o)
	}
	return m.Filter(func(o manifest.Object) bool {
		isRedundant := declared[o.ID()] && isKept(o)
		declared[o.ID()] = true
		return !isRedundant
	})
}

// Result returns the record to keep if the render is applied, and the keys of Generated that the render uses.
func (t *Tracker) Result() (record Record, used []string) {
	if t.record == nil {
		return Record{}, nil
	}
	record = Record{Generated: maps.Clone(t.claims), Proposed: map[string]string{}, Releases: map[string]State{}}
	for key, entry := range t.record.Generated {
		if !isClaim(key) {
			record.Generated[key] = entry
		}
	}
	for _, r := range t.releases {
		if r.output == nil {
			continue
		}
		state := r.state
		state.Values = nil
		for _, value := range r.output.Values {
			record.Generated[value.Key] = value.Entry
			if t.isNew(value) {
				record.Proposed[value.Key] = value.Entry
			}
			state.Values = append(state.Values, Use{value.Key, value.Call, value.Template, value.Function})
			used = append(used, value.Key)
		}
		maps.Copy(record.Proposed, r.findings().proposed)
		record.Releases[r.id] = state
		used = append(used, r.claim)
	}
	return record, used
}

// isNew reports whether a value was generated for this render, or for an earlier one that was not deployed.
func (t *Tracker) isNew(value helm.Value) bool {
	return t.origins[value.Key] == 0 && t.record.Generated[value.Key] != value.Entry
}

// replace gives a call another result in the next round.
func (t *Tracker) replace(key, entry string, from origin) {
	t.values[key], t.origins[key] = entry, from
}
