package kinds

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"moor.dev/moor/manifest"
)

// foldStringData moves stringData into data. The server records ownership of stringData, which it
// never stores, so a key removed from it would stay for ever.
func foldStringData(fields map[string]any) error {
	for _, name := range []string{"data", "stringData"} {
		values, isMap := fields[name].(map[string]any)
		if !isMap && fields[name] != nil {
			return errors.New(name + " must be a map")
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			// The server's own error would quote the value.
			text, isText := values[key].(string)
			if !isText && values[key] != nil {
				return fmt.Errorf("%s.%s must be a string: put its value in quotes", name, key)
			}
			if name == "stringData" {
				manifest.Path{{Key: "data"}, {Key: key}}.Set(fields, base64.StdEncoding.EncodeToString([]byte(text)))
			} else if _, err := base64.StdEncoding.DecodeString(text); err != nil {
				return fmt.Errorf("data.%s is not base64: encode it, or move it to stringData", key)
			}
		}
	}
	delete(fields, "stringData")
	return nil
}

// dropAggregatedRules keeps `rules: []` from emptying what the controller has aggregated.
func dropAggregatedRules(fields map[string]any) error {
	if fields["aggregationRule"] != nil {
		delete(fields, "rules")
	}
	return nil
}

// dropPlaceholders keeps an empty or made-up caBundle from wiping the one that an injector wrote.
func dropPlaceholders(bundles []manifest.Path, fields map[string]any) {
	for _, at := range bundles {
		value, _ := at.Get(fields)
		text, _ := value.(string)
		if decoded, _ := base64.StdEncoding.DecodeString(text); !bytes.Contains(decoded, []byte("-----BEGIN")) {
			at.Remove(fields)
		}
	}
}

func bundleIn(parent string) func(map[string]any) []manifest.Path {
	return func(fields map[string]any) []manifest.Path {
		if _, has := path(parent).Get(fields); !has {
			return nil
		}
		return paths(parent + ".caBundle")
	}
}

func webhookBundles(fields map[string]any) (bundles []manifest.Path) {
	webhooks, _ := fields["webhooks"].([]any)
	for i := range webhooks {
		bundles = append(bundles, path(fmt.Sprintf("webhooks[%d].clientConfig.caBundle", i)))
	}
	return bundles
}

// Normalise rewrites what Git says into what can be applied without harm.
func (t Traits) Normalise(fields map[string]any) error {
	dropPlaceholders(t.CABundles(fields), fields)
	if t.rewrite == nil {
		return nil
	}
	return t.rewrite(fields)
}

// CABundles returns the places where an injector may write a CA.
func (t Traits) CABundles(fields map[string]any) []manifest.Path {
	if t.bundles == nil {
		return nil
	}
	return t.bundles(fields)
}

// staysHeadless catches the removal of `clusterIP: None`, which the server accepts and ignores.
func staysHeadless(live, desired *unstructured.Unstructured) manifest.Path {
	clusterIP := path("spec.clusterIP")
	was, _ := clusterIP.Get(live.Object)
	wanted, _ := clusterIP.Get(desired.Object)
	first, _ := path("spec.clusterIPs[0]").Get(desired.Object)
	kind, _, _ := unstructured.NestedString(desired.Object, "spec", "type")
	if was == "None" && wanted != "None" && first != "None" && kind != "ExternalName" {
		return clusterIP
	}
	return nil
}

// Leftovers returns the defaults that must go for the strategy in desired to be valid.
func (t Traits) Leftovers(live, desired *unstructured.Unstructured) []manifest.Path {
	if t.Strategy == nil {
		return nil
	}
	below := func(parent manifest.Path, key string) manifest.Path {
		return append(slices.Clone(parent), manifest.Step{Key: key})
	}
	rolling := below(t.Strategy, "rollingUpdate")
	wanted, _ := below(t.Strategy, "type").Get(desired.Object)
	declared, _ := rolling.Get(desired.Object)
	current, _ := rolling.Get(live.Object)
	defaults, has := current.(map[string]any)
	if !has || declared != nil || wanted == nil || wanted == "RollingUpdate" {
		return nil
	}
	rolling.Remove(desired.Object) // an explicit null would keep the field ours
	leftovers := []manifest.Path{rolling}
	for key := range defaults {
		leftovers = append(leftovers, below(rolling, key))
	}
	return leftovers
}
