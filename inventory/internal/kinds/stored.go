package kinds

import (
	"errors"
	"slices"
	"strings"

	"moor.dev/moor/manifest"
)

// AsStored turns the ways in which people name a field into the one that finds it in a live object. Taken
// literally, `stringData.token` and `data.tls.crt` would match nothing, and so preserve nothing.
func (t Traits) AsStored(path manifest.Path) (manifest.Path, error) {
	if t.holdsData {
		switch path[0].Key {
		case "data", "stringData":
			return withOneKey(manifest.Path{{Key: "data"}}, path[1:])
		case "binaryData":
			return withOneKey(path[:1], path[1:])
		}
	}
	for i := 1; i < len(path); i++ {
		if path[i-1].Key == "metadata" && (path[i].Key == "labels" || path[i].Key == "annotations") {
			return withOneKey(path[:i+1], path[i+1:])
		}
	}
	return path, nil
}

// withOneKey leads into a map of strings, which has no depth: the dots in the rest belong to the key.
func withOneKey(toMap, rest manifest.Path) (manifest.Path, error) {
	if len(rest) == 0 {
		return toMap, nil
	}
	parts := make([]string, len(rest))
	for i, step := range rest {
		if step.InList {
			return nil, errors.New(`picks an item of a list where there is a map: name the key, as ["KEY"]`)
		}
		parts[i] = step.Key
	}
	return slices.Concat(toMap, manifest.Path{{Key: strings.Join(parts, ".")}}), nil
}
