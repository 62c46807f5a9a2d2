package release

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// takeOverAgain drops the recorded state of a release that Helm has upgraded since moor last deployed it. The
// recorded revision and passwords are then older than the live ones.
func (t *Tracker) takeOverAgain(r *Release) (again bool, err error) {
	found := r.findings()
	if !t.TakeOver || !t.IsTranslated || t.Live == nil || r.previous == nil || !r.previous.Applied || found.identified {
		return false, nil
	}
	if upgraded, err := t.wasUpgradedByHelm(r); !upgraded {
		return false, err
	}
	found.identified, found.confirmed, found.gone, found.previous = true, true, true, nil
	return t.takeOver(r, true)
}

// wasUpgradedByHelm looks for Helm's mark beside moor's own. A take-over removes it, and each upgrade puts it on every object.
func (t *Tracker) wasUpgradedByHelm(r *Release) (bool, error) {
	marked := 0
	for _, o := range r.objects {
		if !showsOwner(o) || marked == sampleSize {
			continue
		}
		live, err := t.read(r.queryFor(o))
		if err != nil {
			return false, problemWith(o, "cannot be read, so it is not known whether Helm has upgraded its release: %v", err)
		}
		if ownerOf(live) != t.Owner {
			continue
		}
		if name, _, _ := unstructured.NestedString(live, "metadata", "annotations", "meta.helm.sh/release-name"); name != r.identity.Name {
			return false, nil
		}
		marked++
	}
	return marked > 0, nil
}
