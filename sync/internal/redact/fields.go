package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Change is one field that differs. Old or New is "" only where the field is absent.
type Change struct{ Path, Old, New string }

const lastApplied = `metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]`

var identityPaths = []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}

// Fields returns the leaf fields in which two objects differ, sorted by path; either may be nil.
// The data of a Secret is hidden and, when sensitive, every value but the object's identity. The
// items of a sensitive object's lists go by position, since their names are values too.
func Fields(before, after map[string]any, sensitive bool) []Change {
	c := comparison{sensitive: sensitive, secret: isSecret(before) || isSecret(after)}
	if c.secret {
		before, after = asStored(before), asStored(after)
	}
	c.maps("", before, after)
	slices.SortStableFunc(c.changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return c.changes
}

func isSecret(object map[string]any) bool {
	version, _ := object["apiVersion"].(string)
	return object["kind"] == "Secret" && !strings.Contains(version, "/")
}

// asStored moves a Secret's stringData into its data, as the API server does.
func asStored(secret map[string]any) map[string]any {
	texts, hasTexts := secret["stringData"].(map[string]any)
	data, hasData := secret["data"].(map[string]any)
	if !hasTexts || !hasData && secret["data"] != nil {
		return secret
	}
	merged := make(map[string]any, len(data)+len(texts))
	maps.Copy(merged, data)
	for key, value := range texts {
		if text, isText := value.(string); isText {
			value = base64.StdEncoding.EncodeToString([]byte(text))
		}
		merged[key] = value
	}
	secret = maps.Clone(secret)
	delete(secret, "stringData")
	if len(merged) > 0 {
		secret["data"] = merged
	}
	return secret
}

// absent stands for a field that is not there, which null is not.
type absent struct{}

type comparison struct {
	sensitive, secret bool
	changes           []Change
}

func (c *comparison) values(path string, before, after any) {
	oldMap, wasMap := before.(map[string]any)
	newMap, isMap := after.(map[string]any)
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	if sameShape := wasMap && isMap || wasList && isList; !sameShape {
		c.record(path, leafText(before), leafText(after))
	}
	c.maps(path, oldMap, newMap)
	c.lists(path, oldList, newList)
}

func (c *comparison) maps(path string, before, after map[string]any) {
	for key, old := range before {
		current, kept := after[key]
		if !kept {
			current = absent{}
		}
		c.values(withKey(path, key), old, current)
	}
	for key, current := range after {
		if _, existed := before[key]; !existed {
			c.values(withKey(path, key), absent{}, current)
		}
	}
}

func (c *comparison) lists(path string, before, after []any) {
	if len(before)+len(after) == 0 {
		return
	}
	oldNames, oldItems := named(before)
	newNames, newItems := named(after)
	if oldItems == nil || newItems == nil || c.hides(path) {
		for i := range max(len(before), len(after)) {
			c.values(fmt.Sprintf("%s[%d]", path, i), itemAt(before, i), itemAt(after, i))
		}
		return
	}
	var oldOrder, newOrder []string
	for _, name := range oldNames {
		current, kept := newItems[name]
		if kept {
			oldOrder = append(oldOrder, name)
		} else {
			current = absent{}
		}
		c.values(path+"[name="+name+"]", oldItems[name], current)
	}
	for _, name := range newNames {
		if _, existed := oldItems[name]; existed {
			newOrder = append(newOrder, name)
		} else {
			c.values(path+"[name="+name+"]", absent{}, newItems[name])
		}
	}
	// Order has meaning, as for init containers, and changing it starts a rollout.
	c.record(path, "in the order "+strings.Join(oldOrder, ", "), "in the order "+strings.Join(newOrder, ", "))
}

// named returns the items by name, or nil unless each has its own name that a path can hold.
func named(list []any) (names []string, items map[string]any) {
	items = make(map[string]any, len(list))
	for _, item := range list {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		if name == "" || items[name] != nil || strings.ContainsAny(name, `]"'`) {
			return nil, nil
		}
		names, items[name] = append(names, name), item
	}
	return names, items
}

func itemAt(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return absent{}
}

func (c *comparison) record(path, old, current string) {
	if old == current {
		return
	}
	if c.hides(path) && old != "" {
		old = hidden
	}
	if c.hides(path) && current != "" {
		current = hidden
	}
	c.changes = append(c.changes, Change{path, old, current})
}

func (c *comparison) hides(path string) bool {
	if c.sensitive {
		return !slices.Contains(identityPaths, path)
	}
	return c.secret && (strings.HasPrefix(path, "data") || strings.HasPrefix(path, "stringData") || strings.HasPrefix(path, lastApplied))
}

// leafText gives "" for what is absent or has leaves of its own. It quotes a string only where that
// could be taken for another type, or its edges could not be seen.
func leafText(value any) string {
	switch value := value.(type) {
	case absent:
		return ""
	case map[string]any:
		if len(value) > 0 {
			return ""
		}
	case []any:
		if len(value) > 0 {
			return ""
		}
	case string:
		if !strings.Contains(value, "\n") && (value == "" || value != strings.TrimSpace(value) || json.Valid([]byte(value))) {
			return strconv.Quote(value)
		}
		return value
	}
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(text)
}

var keyEscaper = strings.NewReplacer(`\`, `\\`, ".", `\.`, "[", `\[`, "]", `\]`)

// withKey extends a path as manifest.ParsePath reads it.
func withKey(path, key string) string {
	if (key == "" || strings.ContainsAny(key, `.[]\`)) && !strings.Contains(key, `"]`) {
		return path + `["` + key + `"]`
	}
	if path == "" {
		return keyEscaper.Replace(key)
	}
	return path + "." + keyEscaper.Replace(key)
}
