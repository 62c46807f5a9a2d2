package helm

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const hookAnnotation = "helm.sh/hook"

var (
	// separator is looser than YAML's, as helm's is: `{{-` often pulls a first line up against it.
	separator = regexp.MustCompile(`(?m)^---[ \t]*`)

	hookEvents = []string{"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback",
		"pre-delete", "post-delete", "test", "test-success"}
)

func (r *release) files(root *chart.Chart, rendered map[string]string) []File {
	var files []File
	seen := map[*common.File]bool{} // A subchart under two aliases brings its CRDs twice.
	for _, crd := range root.CRDObjects() {
		if !r.SkipCRDs && !seen[crd.File] {
			files = append(files, File{Name: r.places[crd.File], Text: crd.File.Data})
		}
		seen[crd.File] = true
	}
	places := r.templatePlaces(root, map[string]string{})
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		if text := rendered[name]; strings.TrimSpace(text) != "" && !strings.HasSuffix(name, "NOTES.txt") {
			files = append(files, File{Name: places[name], Text: r.strictYAML(places[name], text), Sensitive: r.secrets.reach(name, text)})
		}
	}
	return files
}

// strictYAML rewrites text so that any YAML parser finds in it the documents that helm finds, on
// the same lines where that can be.
func (r *release) strictYAML(file, text string) []byte {
	var out []byte
	for i, document := range separator.Split(text, -1) {
		body := strings.TrimLeftFunc(document, unicode.IsSpace)
		breaks := strings.Count(document[:len(document)-len(body)], "\n")
		if i > 0 {
			out, breaks = append(out, "---"...), max(breaks, 1)
		}
		if event, is := unknownHook(body); is {
			r.warn(file, "an object is left out, as helm leaves it, because %q is not a hook", event)
			body, breaks = "", breaks+strings.Count(body, "\n")
		}
		out = append(append(out, strings.Repeat("\n", breaks)...), body...)
		if body != "" && !strings.HasSuffix(body, "\n") {
			out = append(out, '\n')
		}
	}
	return out
}

func unknownHook(document string) (event string, is bool) {
	var head metav1.PartialObjectMetadata
	if !strings.Contains(document, hookAnnotation) || yaml.Unmarshal([]byte(document), &head) != nil {
		return "", false
	}
	if events, isHook := head.Annotations[hookAnnotation]; isHook {
		for event := range strings.SplitSeq(events, ",") {
			if !slices.Contains(hookEvents, strings.ToLower(strings.TrimSpace(event))) {
				return event, true
			}
		}
	}
	return "", false
}
