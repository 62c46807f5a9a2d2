package helm

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"moor.dev/moor/api"
)

// difference is an entry of a Secret that the render would change.
type difference struct {
	place          api.Problem
	rendered, live string
}

// takeOver gives this round's new values those that the live Secrets hold in their place, and reports
// whether any changed. An authority and the certificates that it signed change together or not at all.
func (r *release) takeOver(files []File) (changed bool, err error) {
	if len(r.record.made) == 0 {
		return false, nil
	}
	differences, err := r.differences(files)
	if err != nil {
		return false, err
	}
	entries, broken := map[string]string{}, map[string]bool{}
	for _, fresh := range r.record.fresh {
		parts := texts(fresh.value)
		found := make([]bool, len(parts))
		for i := range parts {
			parts[i], found[i] = liveValue(parts[i], differences)
		}
		switch {
		case len(parts) == 0 || !found[0]:
			broken[fresh.family] = true
		case len(parts) == 1:
			entries[fresh.key] = encode(parts[0])
		default:
			entries[fresh.key] = encode(map[string]string{"Cert": parts[0], "Key": parts[1]})
		}
	}
	for _, fresh := range r.record.fresh {
		if !broken[fresh.family] {
			r.record.made[fresh.key], changed = entries[fresh.key], true
		}
	}
	if !changed {
		for _, d := range differences {
			r.warnings = append(r.warnings, d.place)
		}
	}
	return changed, nil
}

// differences compares the Secrets that hold generated values with the live ones. One that is moor's
// already is not being taken over: a new value there, such as the hash of a changed password, is meant.
func (r *release) differences(files []File) ([]difference, error) {
	var differences []difference
	for _, file := range files {
		if !file.Sensitive {
			continue
		}
		for _, document := range separator.Split(string(file.Text), -1) {
			var secret unstructured.Unstructured
			if yaml.Unmarshal([]byte(document), &secret.Object) != nil || secret.GetAPIVersion() != "v1" || secret.GetKind() != "Secret" || secret.GetName() == "" {
				continue
			}
			namespace := cmp.Or(secret.GetNamespace(), r.Namespace)
			place := api.Problem{File: file.Name, Object: "Secret " + namespace + "/" + secret.GetName()}
			found, err := r.Cluster.Lookup(r.ctx, "v1", "Secret", namespace, secret.GetName())
			if err != nil {
				place.Message = "cannot read the live values to take over: " + err.Error()
				return nil, api.Problems{place}
			}
			if (&unstructured.Unstructured{Object: found}).GetAnnotations()[api.OwnerAnnotation] != "" {
				continue
			}
			rendered, live := secretData(secret.Object), secretData(found)
			for _, key := range slices.Sorted(maps.Keys(rendered)) {
				if value, has := live[key]; has && value != rendered[key] {
					place.Message = "taking over changes " + key + ", since its live value cannot be traced to a function of the chart"
					differences = append(differences, difference{place, rendered[key], value})
				}
			}
		}
	}
	return differences, nil
}

// A tracer knows one way in which charts put a generated value into an entry. It returns what the value
// must be for the entry to come out as it is live.
type tracer func(value, rendered, live string) (string, bool)

var tracers = []tracer{
	func(value, rendered, live string) (string, bool) { return live, rendered == value },
	// randBytes is base64 already, and goes straight into data.
	func(value, rendered, live string) (string, bool) { return toBase64(live), toBase64(rendered) == value },
	// b64enc twice.
	func(value, rendered, live string) (string, bool) {
		decoded, err := base64.StdEncoding.DecodeString(live)
		return string(decoded), err == nil && rendered == toBase64(value)
	},
	// lower, upper, trunc, trim and the removal of dashes leave the live value as it is.
	func(value, rendered, live string) (string, bool) {
		fold := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "-", "")) }
		return live, len(rendered) >= minTraced && strings.HasPrefix(fold(value), fold(rendered))
	},
	// Inside a URL or a configuration file, between the same neighbours on its line.
	func(value, rendered, live string) (string, bool) {
		before, after, found := strings.Cut(rendered, value)
		if !found || len(value) < minTraced {
			return "", false
		}
		before = before[strings.LastIndex(before, "\n")+1:]
		after, _, _ = strings.Cut(after, "\n")
		var candidates []string
		for line := range strings.SplitSeq(live, "\n") {
			rest, starts := strings.CutPrefix(line, before)
			if middle, ends := strings.CutSuffix(rest, after); starts && ends && middle != "" {
				candidates = append(candidates, middle)
			}
		}
		return strings.Join(candidates, ""), len(candidates) == 1
	},
}

// liveValue returns value itself when it finds no other.
func liveValue(value string, differences []difference) (string, bool) {
	for _, trace := range tracers {
		for _, d := range differences {
			if live, found := trace(value, d.rendered, d.live); found && value != "" && utf8.ValidString(live) {
				return live, true
			}
		}
	}
	return value, false
}
