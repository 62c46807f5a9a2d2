package redact

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"

	"moor.dev/moor/manifest"
)

// SecretsOf returns the values of the manifest's Secrets, sorted. It takes values of the wrong type
// too, for those are the ones that the API server quotes in its refusal.
func SecretsOf(m manifest.Manifest) []string {
	var secrets []string
	for o := range m.All() {
		if id := o.ID(); id.Group != "" || id.Kind != "Secret" {
			continue
		}
		fields := o.Fields()
		secrets = append(secrets, leaves(fields["stringData"])...)
		for _, value := range leaves(fields["data"]) {
			secrets = append(secrets, value)
			if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
				secrets = append(secrets, string(decoded))
			}
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

func leaves(value any) (texts []string) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, item := range value {
			texts = append(texts, leaves(item)...)
		}
	case []any:
		for _, item := range value {
			texts = append(texts, leaves(item)...)
		}
	case float64:
		texts = []string{strconv.FormatFloat(value, 'f', -1, 64)}
	default:
		if text := fmt.Sprint(value); text != "" {
			texts = []string{text}
		}
	}
	return texts
}
