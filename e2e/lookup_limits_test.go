package e2e

import (
	"fmt"
	"strings"
	"testing"

	"moor.dev/moor/e2e/internal/rig"
)

func TestALookupOfAHugeListIsRefusedAndATakeOverDoesNotReadIt(t *testing.T) {
	c := begin(t)
	for n := range 50 { // Each is a third larger in base64.
		c.Create(rig.Controller, rig.Secret(fmt.Sprint("large", n), strings.Repeat("x", 1_030_000)))
	}
	c.Repo.Commit(rig.Files{"Chart.yaml": chartFile, "templates/a.yaml": rig.YAML(bystander)})
	c.Sync.Follow("takeOver: true").Applied()

	c.Repo.Amend(rig.Files{"templates/all.yaml": `# {{ len (lookup "v1" "Secret" .Release.Namespace "").items }}`})
	c.Sync.Failed("templates/all.yaml", "larger than the limit of 64 MiB")
	c.Commit(rig.Files{"Chart.yaml": chartFile, "templates/a.yaml": rig.YAML(bystander)}).Applied()
}
