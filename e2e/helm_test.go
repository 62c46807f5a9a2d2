package e2e

import (
	"fmt"
	"testing"

	"moor.dev/moor/e2e/internal/rig"
)

const (
	chartFile   = "{apiVersion: v2, name: shop, version: 1.0.0, kubeVersion: '>=1.29.0-0'}\n"
	randomLogin = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\ndata:\n  key: {{ randAlphaNum 20 | b64enc }}\n"
)

func hook(name, events string) rig.Object {
	return rig.Job(name, "hook:"+name).Annotated("helm.sh/hook", events)
}

// lookupOf is a template of a ConfigMap that copies the key of the ConfigMap "facts".
func lookupOf(name, namespace string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\n"+
		"data:\n  key: {{ (lookup \"v1\" \"ConfigMap\" %q \"facts\").data.key }}\n", name, namespace)
}

func TestHooksRunAtTheirEventsAndInTheirPhases(t *testing.T) {
	c := begin(t)
	a := rig.ConfigMap("a", "1")
	c.Commit(rig.Files{"Chart.yaml": chartFile, "templates/a.yaml": rig.YAML(a), "templates/hooks.yaml": rig.YAML(
		hook("install", "pre-install"), hook("upgrade", "pre-upgrade"), hook("after", "post-install,post-upgrade"),
		hook("probe", "test"), hook("wipe", "pre-delete"))})
	install := awaitJob(t, c, "hook:install")
	c.StayAbsent(a)
	rig.Equal(t, "Jobs before the release", len(jobs(c)), 1)
	c.Finish(install, true)
	after := awaitJob(t, c, "hook:after")
	c.Must(a)
	c.Finish(after, true)
	rig.Mentions(t, c.Sync.Healthy().Warnings, "pre-delete")
	c.Sync.Again()
	rig.Equal(t, "Jobs of the install", len(jobs(c)), 2)

	c.Repo.Amend(rig.Files{"templates/a.yaml": rig.YAML(rig.ConfigMap("a", "2"))})
	upgrade := awaitJob(t, c, "hook:upgrade")
	c.Has(a, "data.key", "1")
	c.Finish(upgrade, true)
	c.Finish(awaitJob(t, c, "hook:after"), true)
	c.Sync.Healthy()
	c.Has(a, "data.key", "2")
	rig.Equal(t, "Jobs in all", len(jobs(c)), 4)
}

func TestAnInstallThatLeavesGitByAccidentGoesOnWhenItReturns(t *testing.T) {
	c := begin(t)
	c.Push(bystander)
	a := rig.ConfigMap("a", "1")
	files := rig.Only(bystander)
	files["shop/Chart.yaml"], files["shop/templates/a.yaml"] = chartFile, rig.YAML(a)
	files["shop/templates/hooks.yaml"] = rig.YAML(hook("before", "pre-install,pre-upgrade"), hook("after", "post-install"))
	c.Commit(files)
	c.Finish(awaitJob(t, c, "hook:before"), false)
	// The install is at its second revision when it leaves, and at its first when it returns.
	files["shop/values.yaml"] = "unused: 1\n"
	c.Commit(files)
	before := awaitJob(t, c, "hook:before")

	held := c.Commit(rig.Files{"README.md": "Everything was deleted.\n"}).Applied().Held
	rig.Mentions(t, held, before.Name())
	c.Finish(before, true)
	c.Commit(files)
	c.Appear(a) // A new run of the first hook would hold this back.
	c.Finish(awaitJob(t, c, "hook:after"), true)
	c.Sync.Healthy()
}

func TestAGeneratedPasswordIsMadeOnce(t *testing.T) {
	c := begin(t)
	c.OwnDaemon()
	login := rig.Secret("login", "")
	c.Commit(rig.Files{"Chart.yaml": chartFile, "templates/login.yaml": randomLogin}).Applied()
	password := c.Must(login).Field("data.key")
	c.Exits(0, "diff", c.Sync.Name)

	c.Daemon.Restart()
	c.Repo.Amend(rig.Files{"templates/more.yaml": rig.YAML(bystander)})
	c.Sync.Applied()
	c.Has(login, "data.key", password)
	c.Delete(login)
	c.Gets(login, "data.key", password)

	c.Delete(c.Sync.Object)
	awaitRemoval(t, c, c.Sync)
	c.Sync.Follow("").Applied()
	c.Has(login, "data.key", password)
	rig.Omits(t, everythingSaid(c), password)
}

func TestAChartSeesTheClusterAndTheSyncsValues(t *testing.T) {
	c := begin(t)
	c.Create(rig.Controller, rig.ConfigMap("facts", "north"))
	c.Repo.Commit(rig.Files{
		"Chart.yaml": chartFile, "values.yaml": "size: small\n", "templates/copied.yaml": lookupOf("copied", c.Namespace),
		"templates/a.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  key: {{ .Values.size }} in {{ .Release.Namespace }}, {{ .Capabilities.APIVersions.Has "moor.dev/v1" }}
`})
	c.Sync.Follow("helm: {releaseName: outlet, values: {size: large}}").Applied()
	c.Has(rig.ConfigMap("outlet", ""), "data.key", "large in "+c.Namespace+", true")
	c.Has(rig.ConfigMap("copied", ""), "data.key", "north")
}

func TestACRDThatMovesToTheChartsCRDsIsNoRemoval(t *testing.T) {
	c := begin(t)
	crd := rig.WidgetCRD(c.Namespace + ".example.com")
	c.Commit(rig.Files{"Chart.yaml": chartFile, "templates/a.yaml": rig.YAML(bystander), "templates/crd.yaml": rig.YAML(crd)}).Applied()
	uid := c.Must(crd).UID()
	moved := rig.Files{"Chart.yaml": chartFile, "templates/a.yaml": rig.YAML(bystander), "crds/crd.yaml": rig.YAML(crd)}
	status := c.Commit(moved).Applied()
	rig.Equal(t, "held", status.HeldCount, 0)
	c.Has(crd, "metadata.uid", uid)
}
