package fault

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"moor.dev/moor/e2e/internal/rig"
)

// dirs has the directory of each Sync.
var dirs = []string{"a", "b"}

// methods are those of a ConfigMap; run stands for an immutable Job.
var methods = []string{"apply", "apply", "create", "replace", "replace-force", "recreate", run}

const run = "run"

// item is one object in Git. Names and values are never used twice.
type item struct {
	name, dir, method, value string
	file, wave               int

	// uid is the object's when the cluster was last checked, and mayRecreate whether its method has since called for a new one.
	uid         string
	mayRecreate bool
	// firstValues are those that a create-only object may have been made with.
	firstValues []string
}

func (it *item) image() string { return it.name + ":" + it.value }

func (it *item) object() rig.Object {
	o := rig.ConfigMap(it.name, it.value).Annotated("moor.dev/deploy-method", it.method)
	switch it.method {
	case run:
		o = rig.Job(it.name, it.image()).Annotated("moor.dev/lifecycle", "immutable")
	case "recreate":
		o = o.With("immutable: true")
	}
	return o.Annotated("moor.dev/wave", fmt.Sprint(it.wave))
}

// model is what Git says.
type model struct {
	random *rand.Rand
	serial int
	items  map[string]*item
	// burst is new objects for a kill in mid-apply, and broken is files that fail a pass.
	burst   []rig.Object
	broken  rig.Files
	journal []string
}

func newModel(random *rand.Rand) *model {
	m := &model{random: random, items: map[string]*item{}}
	for _, method := range methods {
		m.addWith(method)
	}
	return m
}

func (m *model) files() rig.Files {
	files := rig.Files{}
	for _, dir := range dirs {
		files[dir+"/README.md"] = "Git keeps no empty directory.\n"
	}
	for _, name := range slices.Sorted(maps.Keys(m.items)) {
		it := m.items[name]
		files[fmt.Sprintf("%s/%d.yaml", it.dir, it.file)] += "---\n" + rig.YAML(it.object())
	}
	if m.burst != nil {
		files[dirs[0]+"/burst.yaml"] = rig.YAML(m.burst...)
	}
	maps.Copy(files, m.broken)
	return files
}

func (m *model) mutate() {
	switch roll := m.random.IntN(20); {
	case m.broken != nil && roll < 10:
		m.broken = nil
		m.note("mend")
	case roll < 5 && len(m.items) < 30 || len(m.items) < 5:
		m.add()
	case roll < 9:
		m.remove(m.pick())
	case roll < 12:
		m.move(m.pick())
	case roll < 13:
		m.breakFile()
	default:
		m.change(m.pick())
	}
}

func (m *model) add() { m.addWith(oneOf(m.random, methods)) }

func (m *model) addWith(method string) {
	it := &item{name: m.unique(method), method: method, dir: oneOf(m.random, dirs), file: m.random.IntN(3), wave: -m.random.IntN(2)}
	m.items[it.name] = it
	m.note("add %s to %s", it.name, it.dir)
	m.change(it)
}

func (m *model) addBurst() {
	for range 12 {
		m.burst = append(m.burst, rig.ServiceAccount(m.unique("burst")))
	}
	m.note("add a burst to %s, kill the daemon, and remove the burst", dirs[0])
}

func (m *model) change(it *item) {
	it.value = m.unique("v")
	it.mayRecreate = it.method == "recreate" || it.method == "replace-force"
	if it.uid == "" {
		it.firstValues = append(it.firstValues, it.value)
	}
	m.note("set %s to %s", it.name, it.value)
}

// move takes an object to another file, and maybe to the other Sync. A run's record stays with its Sync, so a run does too.
func (m *model) move(it *item) {
	it.file = m.random.IntN(3)
	if dir := oneOf(m.random, dirs); it.method != run && dir != it.dir {
		it.dir = dir
		it.mayRecreate = it.mayRecreate || it.method == "replace-force"
	}
	m.note("move %s to %s/%d.yaml", it.name, it.dir, it.file)
}

func (m *model) remove(it *item) {
	delete(m.items, it.name)
	m.note("remove %s", it.name)
}

func (m *model) breakFile() {
	name := oneOf(m.random, dirs) + "/broken.yaml"
	m.broken = rig.Files{name: oneOf(m.random, []string{
		"kind: [ConfigMap\n",
		rig.YAML(rig.ConfigMap("refused", "1").With("datta: {}")),
		rig.YAML(rig.New("example.com/v1", "Unknown", "unknown")),
	})}
	m.note("break %s", name)
}

func (m *model) pick() *item { return m.items[oneOf(m.random, slices.Sorted(maps.Keys(m.items)))] }

func (m *model) unique(prefix string) string {
	m.serial++
	return fmt.Sprintf("%s-%d", prefix, m.serial)
}

func (m *model) note(format string, args ...any) {
	m.journal = append(m.journal, fmt.Sprintf(format, args...))
}

func oneOf[V any](random *rand.Rand, values []V) V { return values[random.IntN(len(values))] }

// differences lists every way in which the live objects, and the Jobs ever started, break a promise.
func (m *model) differences(live []rig.Object, started map[string][]string) (wrong []string) {
	complain := func(format string, args ...any) { wrong = append(wrong, fmt.Sprintf(format, args...)) }
	found := map[string]bool{}
	for _, o := range live {
		name := o.Name()
		if o.Field("kind") == "Job" {
			name, _, _ = strings.Cut(o.Field(imagePath), ":")
		}
		found[name] = true
		if it := m.items[name]; it == nil {
			complain("%s is orphaned; its owner is %q", o, o.Annotation("moor.dev/owner"))
		} else if it.method != run {
			wrong = append(wrong, it.differences(o)...)
		}
	}
	for name, it := range m.items {
		if it.method == run && len(started[it.image()]) == 0 {
			complain("%s never ran", it.image())
		} else if it.method != run && !found[name] {
			complain("%s is missing", name)
		}
	}
	for image, uids := range started {
		if len(uids) > 1 {
			complain("%s ran %d times", image, len(uids))
		}
	}
	slices.Sort(wrong)
	return wrong
}

func (it *item) differences(live rig.Object) (wrong []string) {
	values := []string{it.value}
	if it.method == "create" {
		values = it.firstValues
	}
	if !slices.Contains(values, live.Field("data.key")) || live.Field("data.added") != "" {
		wrong = append(wrong, fmt.Sprintf("%s has %s, want only a key of %v", live, live.Field("data"), values))
	}
	if it.uid != "" && it.uid != live.UID() && !it.mayRecreate {
		wrong = append(wrong, fmt.Sprintf("%s stayed in Git and has a new UID", live))
	}
	if owner := live.Annotation("moor.dev/owner"); !strings.HasSuffix(owner, "-"+it.dir) {
		wrong = append(wrong, fmt.Sprintf("%s is in %s, and its owner is %q", live, it.dir, owner))
	}
	return wrong
}

// accept takes a cluster that has no differences as the start of the next round.
func (m *model) accept(live []rig.Object) {
	m.journal = nil
	for _, o := range live {
		if it := m.items[o.Name()]; it != nil {
			it.uid, it.mayRecreate, it.firstValues = o.UID(), false, []string{o.Field("data.key")}
		}
	}
}
