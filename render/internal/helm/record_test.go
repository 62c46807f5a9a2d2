package helm_test

import (
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"moor.dev/moor/api"
	"moor.dev/moor/render/internal/helm"
)

const secretHead = "-- shop/templates/secret.yaml --\napiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n"

func entries(t *testing.T, out helm.Output) map[string]string {
	t.Helper()
	i := slices.IndexFunc(out.Files, func(f helm.File) bool { return f.Name == "shop/templates/secret.yaml" })
	var secret struct{ StringData map[string]string }
	if err := yaml.Unmarshal(out.Files[i].Text, &secret); err != nil {
		t.Fatal(err)
	}
	return secret.StringData
}

func TestGeneratedValuesAreMadeOnce(t *testing.T) {
	archive := secretHead + `
  first: {{ randAlphaNum 20 | quote }}
  second: {{ randAlphaNum 20 | quote }}
  others: {{ list (randBytes 9) uuidv4 (randInt 0 999999999) now (now | date "05.000000") (htpasswd "me" "hunter2") (encryptAES "k" "v") | toJson | quote }}
  {{- $ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }}
  cert: {{ (genSignedCertWithKey "web" nil (list "web") 1 $ca (genPrivateKey "ecdsa")).Cert | quote }}
-- shop/templates/plain.yaml --
a: {{ now | date "2006" }}
`
	first := render(t, input(archive))
	made := entries(t, first)
	if made["first"] == made["second"] || made["first"] == entries(t, render(t, input(archive)))["first"] {
		t.Errorf("the values are not random: %v", made)
	}
	if !slices.Contains(first.Secrets, made["first"]) || first.Files[0].Sensitive || !first.Files[1].Sensitive {
		t.Errorf("the wrong things are secret: %+v", first)
	}
	if strings.Contains(fmt.Sprint(first.Generated), "hunter2") {
		t.Error("the record shows an argument")
	}

	// New calls, in templates that run before and after, disturb nothing.
	in := input(archive + "-- shop/templates/a.yaml --\na: {{ randAlphaNum 20 }}\n-- shop/templates/z.yaml --\nz: {{ randAlphaNum 20 }}")
	in.Generated = maps.Clone(first.Generated)
	second := render(t, in)
	if diff := cmp.Diff(made, entries(t, second)); diff != "" {
		t.Error(diff)
	}
	if len(second.Generated) != len(first.Generated)+2 || !maps.Equal(in.Generated, first.Generated) {
		t.Errorf("the record went from %d to %d entries", len(first.Generated), len(second.Generated))
	}
	if in.ReleaseName = "other"; entries(t, render(t, in))["first"] == made["first"] {
		t.Error("two releases share a password")
	}
}

func TestAValuePassedThroughValuesIsSensitive(t *testing.T) {
	out := render(t, input("-- shop/templates/z.yaml --\n{{ $_ := set .Values \"p\" (randAlpha 20) }}\n-- shop/templates/a.yaml --\na: {{ .Values.p | b64enc }}"))
	if !out.Files[0].Sensitive {
		t.Errorf("got %+v", out.Files)
	}
}

func TestTakeOverKeepsLiveValues(t *testing.T) {
	in := input(secretHead + `
  {{- $password := randAlphaNum 16 }}
  password: {{ $password | quote }}
  auth: {{ htpasswd "me" $password | quote }}
  url: db://me:{{ randAlphaNum 16 }}@db
  lower: {{ randAlpha 16 | lower | quote }}
  encoded: {{ randAlpha 16 | b64enc | quote }}
  hashed: {{ randAlpha 16 | sha1sum | quote }}
`)
	live := entries(t, render(t, in))
	in.Cluster = secretsCluster{data: map[string]map[string]string{"db": maps.Clone(live)}}
	if entries(t, render(t, in))["password"] == live["password"] {
		t.Error("a live value was taken without takeOver")
	}

	in.TakeOver = true
	out := render(t, in)
	got := entries(t, out)
	live["hashed"] = got["hashed"]
	if diff := cmp.Diff(live, got); diff != "" {
		t.Error(diff)
	}
	// Six values, and the release's claim.
	if len(out.Warnings) != 1 || !strings.Contains(out.Warnings.Error(), "changes hashed") || len(out.Generated) != 6+1 {
		t.Errorf("warnings %v, and %d entries", out.Warnings, len(out.Generated))
	}

	in.Cluster = secretsCluster{map[string]map[string]string{"db": live}, map[string]any{api.OwnerAnnotation: "moor-system/shop"}}
	if entries(t, render(t, in))["password"] == live["password"] {
		t.Error("a value was taken from a Secret that is moor's already")
	}
	in.Cluster, in.Generated = nil, out.Generated
	if diff := cmp.Diff(live, entries(t, render(t, in))); diff != "" {
		t.Error("the live values were not recorded:", diff)
	}
}

func TestTakeOverKeepsCertificatesTogether(t *testing.T) {
	in := input(secretHead + `
  {{- $ca := genCA "ca" 1 }}{{ $cert := genSignedCert "web" nil (list .Values.host) 1 $ca }}
  ca.crt: {{ $ca.Cert | quote }}
  tls.crt: {{ $cert.Cert | quote }}
  tls.key: {{ $cert.Key | quote }}
`)
	in.Values = map[string]any{"host": "a"}
	live := entries(t, render(t, in))
	in.TakeOver, in.Cluster = true, secretsCluster{data: map[string]map[string]string{"db": {"tls.crt": live["tls.crt"], "tls.key": live["tls.key"]}}}
	if entries(t, render(t, in))["tls.crt"] == live["tls.crt"] {
		t.Error("a certificate was kept without its authority")
	}

	in.Cluster = secretsCluster{data: map[string]map[string]string{"db": live}}
	out := render(t, in)
	if diff := cmp.Diff(live, entries(t, out)); diff != "" {
		t.Error(diff)
	}

	// The authority's private key was never in the cluster, so a new name needs a new authority.
	in.Values["host"], in.Generated, in.Cluster = "b", out.Generated, nil
	renewed := entries(t, render(t, in))
	if _, err := tls.X509KeyPair([]byte(renewed["tls.crt"]), []byte(renewed["tls.key"])); err != nil || renewed["ca.crt"] == live["ca.crt"] {
		t.Errorf("the authority was not renewed: %v", err)
	}
}
