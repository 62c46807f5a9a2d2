package e2e

import (
	"testing"

	"moor.dev/moor/api"
	"moor.dev/moor/e2e/internal/rig"
)

func TestASyncWaitsForItsDependencyToBeHealthy(t *testing.T) {
	c := begin(t)
	db := rig.Deployment("db")
	c.Repo.Commit(rig.Files{"infra/db.yaml": rig.YAML(db), "app/a.yaml": rig.YAML(bystander)})
	infra := c.SyncOf("infra")
	app := c.SyncOf("app").Follow("{dependsOn: [%s], source: {interval: 1h}}", infra.Name)
	app.Await("it names what it waits for", func(s api.Status) bool { return rig.Says(s, infra.Name) })
	infra.Follow("source: {interval: 1h}").Applied()
	c.StayAbsent(bystander)
	c.RollOut(db)
	app.Recovers()
}

func TestOneCommitReachesTheDependencyFirst(t *testing.T) {
	c := begin(t)
	db := rig.Deployment("db")
	release := func(version string) rig.Files {
		return rig.Files{"infra/db.yaml": rig.YAML(db.Running("image: db:" + version)), "app/a.yaml": rig.YAML(rig.ConfigMap("a", version))}
	}
	c.Repo.Commit(release("1"))
	infra := c.SyncOf("infra").Follow("")
	app := c.SyncOf("app").Follow("dependsOn: [%s]", infra.Name)
	infra.Applied()
	c.RollOut(db)
	app.Recovers()

	c.Repo.Commit(release("2"))
	infra.Applied()
	c.Keeps(rig.ConfigMap("a", ""), "data.key", "1")
	c.RollOut(db)
	app.Recovers()
}

func TestACycleOfSyncsIsSpeltOut(t *testing.T) {
	c := begin(t)
	c.Repo.Commit(rig.Files{"hen/a.yaml": rig.YAML(rig.ConfigMap("hen", "1")), "egg/a.yaml": rig.YAML(rig.ConfigMap("egg", "1"))})
	hen, egg := c.SyncOf("hen"), c.SyncOf("egg")
	hen.Follow("dependsOn: [%s]", egg.Name)
	egg.Follow("dependsOn: [%s]", hen.Name)
	rig.Mentions(t, egg.Reports("cycle").Problems, hen.Name, egg.Name)
	rig.Equal(t, "objects made", len(c.List(bystander)), 0)

	egg.Follow("")
	hen.Recovers()
}
