package release

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"moor.dev/moor/manifest"
	"moor.dev/moor/render/internal/helm"
)

// sampleSize is how many of a release's objects are read to learn whose they are.
const sampleSize = 2

// needsConfirmation is also true for a copy that seems to have moved. It may instead be a new one, in place of one that has gone.
func (t *Tracker) needsConfirmation(r *Release) bool {
	if t.Live == nil || r.previous == nil || r.findings().confirmed {
		return false
	}
	// An install that waits for its hooks has no objects yet. If it started anew, those hooks would run again.
	isInstalling := !r.previous.Applied && !r.previous.IsUpgrade && !r.previous.Resumed && !t.TakeOver
	return t.record.Unconfirmed || r.previous.Place != r.Place && !isInstalling
}

// confirm forgets an unconfirmed state when the Sync does not own the release's objects. It brings back
// one that a failed round set aside, when the Sync does own them.
func (t *Tracker) confirm(r *Release) (again bool, err error) {
	found := r.findings()
	presumedGone := found.gone && !found.confirmed
	if !presumedGone && !t.needsConfirmation(r) {
		return false, nil
	}
	owners, err := t.liveOwners(r, true)
	if err != nil {
		return false, err
	}
	found.confirmed = true
	found.gone = !slices.Contains(owners, t.Owner) && (presumedGone || slices.ContainsFunc(r.objects, showsOwner))
	return found.gone != presumedGone, nil
}

// identify finds out where a release with no recorded state comes from. It may be new, renamed, Helm's,
// another Sync's, or this Sync's own with its record lost.
func (t *Tracker) identify(r *Release) (again bool, err error) {
	found := r.findings()
	if found.identified || r.previous != nil && !t.mayTakeOver(r) {
		return false, nil
	}
	if r.previous == nil && !found.gone && t.followRename(r) {
		return true, nil
	}
	found.identified = true
	r.state.TakeOverChecked = t.TakeOver
	secretOwner := r.ownerOfFoundSecret()
	originMatters := t.TakeOver || r.identity.ReadsPhase || len(r.output.Values) > 0 || secretOwner != ""
	if t.Live == nil || !originMatters {
		return false, nil
	}
	owners, err := t.liveOwners(r, t.TakeOver)
	if err != nil {
		return false, err
	}
	if len(r.objects) == 0 && secretOwner != "" {
		owners = []string{secretOwner}
	}
	found.exists = len(owners) > 0
	owner := cmp.Or(owners...)
	switch {
	case t.IsStateless:
		return false, nil
	case t.Owner != "" && slices.Contains(owners, t.Owner):
		return r.previous == nil && t.resume(r, ""), nil
	case owner != "" && t.TakeOver:
		found.start = &State{Revision: 1, IsUpgrade: true, TakenOver: true, FormerOwner: owner}
		return true, nil
	case owner != "":
		return t.resume(r, owner), nil
	case t.TakeOver:
		return t.takeOver(r, found.exists)
	}
	return false, nil
}

// mayTakeOver is also true after a first pass that was refused for want of takeOver.
func (t *Tracker) mayTakeOver(r *Release) bool {
	return t.TakeOver && t.Live != nil && (r.previous == nil || !r.previous.Applied && !r.previous.TakeOverChecked)
}

// followRename looks for the release among those that have gone. With another chart under the same name,
// it is upgraded, and the render must be repeated. With another name it is a new release, but keeps its values.
func (t *Tracker) followRename(r *Release) (again bool) {
	var sameName, samePlace []State
	for id, state := range t.record.Releases {
		isGone := !slices.ContainsFunc(t.releases, func(other *Release) bool { return other.id == id })
		if isGone && state.Name == r.state.Name && state.Namespace == r.state.Namespace && state.Place == r.Place {
			sameName = append(sameName, state)
		}
		if isGone && state.Chart == r.state.Chart && state.Place == r.Place {
			samePlace = append(samePlace, state)
		}
	}
	// Where one place has several releases, it is not known which became which.
	if slices.ContainsFunc(t.releases, func(other *Release) bool { return other != r && other.Place == r.Place }) {
		return false
	}
	if len(sameName) == 1 {
		r.findings().previous = &sameName[0]
		return true
	}
	if len(samePlace) == 1 {
		r.findings().formerValues = samePlace[0].Values
	}
	return false
}

// liveOwners returns the owner annotations of some of the release's live objects, with "" for one that has none.
// A thorough search reads objects until it finds enough. Otherwise only the first are read, as most releases are new,
// and an identity that may not read them is taken to have made none.
func (t *Tracker) liveOwners(r *Release, thorough bool) ([]string, error) {
	var owners []string
	read := 0
	for _, o := range r.objects {
		if !showsOwner(o) {
			continue
		}
		live, err := t.read(r.queryFor(o))
		if apierrors.IsForbidden(err) && !thorough {
			break
		} else if err != nil {
			return owners, problemWith(o, "cannot be read, so it is not known whether its release is installed: %v", err)
		}
		if len(live) > 0 {
			owners = append(owners, ownerOf(live))
		}
		read++
		if len(owners) == sampleSize || read == sampleSize && !thorough {
			break
		}
	}
	return owners, nil
}

// showsOwner is false for hooks, which come and go, and for a Namespace or a CRD, which is often there before the release.
func showsOwner(o manifest.Object) bool {
	kind := o.ID().Kind
	return !o.IsChartHook() && !o.HasGeneratedName() && kind != "Namespace" && kind != "CustomResourceDefinition"
}

// ownerOfFoundSecret returns another Sync whose Secret the chart has looked up by name, or "".
func (r *Release) ownerOfFoundSecret() string {
	for q, answer := range r.answers {
		var secret map[string]any
		if !q.isAboutSecrets() || json.Unmarshal(answer, &secret) != nil {
			continue
		}
		if owner := ownerOf(secret); owner != "" && owner != r.tracker.Owner {
			return owner
		}
	}
	return ""
}

// takeOver goes on from Helm's newest record of the release, or from its objects.
func (t *Tracker) takeOver(r *Release, hasObjects bool) (again bool, err error) {
	namespace := cmp.Or(r.StorageNamespace, r.identity.Namespace)
	record, err := t.helmRecord(namespace, r.identity.Name)
	if err != nil {
		return false, r.problem("cannot take over release %s, since Helm's records in namespace %s cannot be read: %v",
			r.identity.Name, namespace, err)
	}
	switch record.status {
	case "deployed", "superseded":
	case "", "uninstalled":
		if !hasObjects {
			return false, nil
		}
		record.revision = 1
	default:
		t.watch(Query{"v1", "Secret", namespace, record.secret})
		return false, r.problem("cannot take over release %s, since Helm's revision %d is %s (Secret %s/%s): "+
			"finish it, or roll it back with helm", r.identity.Name, record.revision, record.status, namespace, record.secret)
	}
	r.findings().exists = true
	r.findings().start = &State{Revision: record.revision, IsUpgrade: true, TakenOver: true}
	return true, nil
}

type helmRecord struct {
	secret, status string
	revision       int
}

// helmRecord returns the newest of the Secrets in which Helm stores a release's revisions.
func (t *Tracker) helmRecord(namespace, name string) (helmRecord, error) {
	list, err := t.readSelected(liveQuery{Query{"v1", "Secret", namespace, ""}, "owner=helm,name=" + name})
	var newest helmRecord
	for _, item := range itemsOf(list) {
		secret := unstructured.Unstructured{Object: item}
		labels := secret.GetLabels()
		revision, _ := strconv.Atoi(labels["version"])
		if labels["owner"] == "helm" && labels["name"] == name && revision > newest.revision {
			newest = helmRecord{secret.GetName(), labels["status"], revision}
		}
	}
	return newest, err
}

// resume goes on with a release that moor has deployed. It has been an install ever since, unless the live objects say otherwise.
func (t *Tracker) resume(r *Release, formerOwner string) (again bool) {
	start := State{Revision: 1, Resumed: true, FormerOwner: formerOwner}
	if r.identity.ReadsPhase {
		upgrade := r.tryWith(func(variant *Release) { variant.state = State{Revision: 2, IsUpgrade: true, FormerOwner: formerOwner} })
		if upgrade != nil && t.isUpgradeLive(r, upgrade.Objects, formerOwner != "") {
			start.Revision, start.IsUpgrade = 2, true
		}
	}
	r.findings().start = &start
	return true
}

// isUpgradeLive reports whether the cluster has something that the chart renders only as an upgrade. An object that
// only the install has, and that is absent, counts for a release that has moved. Otherwise it may be a finished Job.
func (t *Tracker) isUpgradeLive(r *Release, upgrade manifest.Manifest, hasMoved bool) bool {
	installed := byWrittenID(slices.Collect(r.output.Objects.All()))
	finished := byWrittenID(r.objects)
	for o := range upgrade.All() {
		written := o.Origin().Written
		before, isInBoth := installed[written]
		delete(installed, written)
		if o.IsChartHook() || isInBoth && before.Digest() == o.Digest() {
			continue
		}
		target, isFinished := finished[written]
		if !isFinished {
			target = o
		}
		live, _ := t.read(r.queryFor(target)) // What cannot be read is no evidence.
		if ownerOf(live) != "" && (!isInBoth || hasChangedField(before, o, live)) {
			return true
		}
	}
	for written := range installed {
		if o, isFinished := finished[written]; hasMoved && isFinished && !o.IsChartHook() {
			if live, err := t.read(r.queryFor(o)); err == nil && len(live) == 0 {
				return true
			}
		}
	}
	return false
}

// fieldsToCompare returns an object's scalars, with a Secret's entries in one form.
func fieldsToCompare(fields map[string]any) map[string]string {
	if fields["kind"] == "Secret" {
		return helm.SecretData(fields)
	}
	return scalars(fields)
}

// hasChangedField reports whether live has the value of after in a field where that differs from before.
func hasChangedField(before, after manifest.Object, live map[string]any) bool {
	oldFields, liveFields := fieldsToCompare(before.Fields()), fieldsToCompare(live)
	for path, value := range fieldsToCompare(after.Fields()) {
		if value != oldFields[path] && value == liveFields[path] {
			return true
		}
	}
	return false
}

// byWrittenID indexes objects by the identity that their template gave them.
func byWrittenID(objects []manifest.Object) map[manifest.ID]manifest.Object {
	indexed := make(map[manifest.ID]manifest.Object, len(objects))
	for _, o := range objects {
		indexed[o.Origin().Written] = o
	}
	return indexed
}
