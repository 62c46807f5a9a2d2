package inventory

import (
	"context"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory/internal/kinds"
	"moor.dev/moor/inventory/internal/plan"
	"moor.dev/moor/manifest"
)

// webhookPatience is how long the server may take to notice that a webhook was mended.
const webhookPatience = 3 * time.Second

var failedWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)"`)

func deadWebhook(err error) string {
	if err != nil {
		if match := failedWebhook.FindStringSubmatch(err.Error()); match != nil {
			return match[1]
		}
	}
	return ""
}

// mendWebhooks makes first the changes that may mend a webhook of this Sync which the dry runs
// could not reach: its configuration's change or removal, and its backend's. Then it tries again.
func (p *pass) mendWebhooks(ctx context.Context, trials []trial) ([]trial, bool) {
	dead := map[string]bool{}
	for _, t := range trials {
		if name := deadWebhook(t.err); name != "" {
			dead[name] = true
		} else if t.err != nil && p.spec.OnError != api.Continue {
			return trials, true // the commit is refused whatever the webhook would say
		}
	}
	if len(dead) == 0 {
		return trials, true
	}
	cures := p.cures(ctx, dead)
	var steps []plan.Step
	for _, t := range trials {
		if cures[t.ID] && t.err == nil {
			steps = append(steps, t.Step)
		}
	}
	removals := slices.DeleteFunc(plan.Leaving(p.targets, p.record), func(e *entry) bool {
		return !cures[e.ID] || !kinds.IsWebhookConfiguration(e.ID)
	})
	if len(steps)+len(removals) == 0 {
		return trials, true
	}
	if !p.applySteps(ctx, steps) || !p.remove(ctx, removals) {
		return nil, false
	}
	for i := range p.plan.Stages {
		p.plan.Stages[i].Steps = slices.DeleteFunc(p.plan.Stages[i].Steps, func(s plan.Step) bool {
			return slices.ContainsFunc(steps, func(made plan.Step) bool { return made.ID == s.ID })
		})
	}
	deadline := time.Now().Add(webhookPatience)
	each(trials, func(i int, t trial) {
		for deadWebhook(trials[i].err) != "" && time.Now().Before(deadline) && pause(ctx, 200*time.Millisecond) {
			trials[i].outcome, trials[i].err = p.writer.write(ctx, t.Step, true)
		}
	})
	return trials, true
}

// cures returns this Sync's configurations of the dead webhooks, and their backends.
func (p *pass) cures(ctx context.Context, dead map[string]bool) map[manifest.ID]bool {
	cures := map[manifest.ID]bool{}
	for id := range p.record.Entries {
		source := p.view.scopes[scopeOf(id)]
		if !kinds.IsWebhookConfiguration(id) || source == nil || source.err != nil {
			continue
		}
		live, _ := p.client.Get(ctx, refOf(source.kind, id))
		if live == nil {
			continue
		}
		configurations := []map[string]any{live.Object}
		if t := p.targets.ByID[id]; t != nil {
			configurations = append(configurations, t.Object.Fields())
		}
		for _, configuration := range configurations {
			webhooks, _ := configuration["webhooks"].([]any)
			for _, item := range webhooks {
				webhook, _ := item.(map[string]any)
				if name, _ := webhook["name"].(string); dead[name] {
					cures[id] = true
					p.addBackend(cures, webhook)
				}
			}
		}
	}
	return cures
}

// addBackend adds a webhook's Service, the workloads that it selects, and what they need to start.
func (p *pass) addBackend(cures map[manifest.ID]bool, webhook map[string]any) {
	namespace, _, _ := unstructured.NestedString(webhook, "clientConfig", "service", "namespace")
	name, _, _ := unstructured.NestedString(webhook, "clientConfig", "service", "name")
	service := p.targets.ByID[manifest.ID{Kind: kinds.Service.Kind, Namespace: namespace, Name: name}]
	if service == nil {
		return
	}
	cures[service.ID] = true
	selector, _, _ := unstructured.NestedStringMap(service.Object.Fields(), "spec", "selector")
	for _, t := range p.targets.List {
		if t.ID.Namespace != namespace || kinds.Of(t.ID).PodSpec == nil || len(selector) == 0 {
			continue
		}
		fields := t.Object.Fields()
		podLabels, _, _ := unstructured.NestedStringMap(fields, "spec", "template", "metadata", "labels")
		if labels.SelectorFromSet(selector).Matches(labels.Set(podLabels)) {
			account, _, _ := unstructured.NestedString(fields, "spec", "template", "spec", "serviceAccountName")
			for _, id := range append(kinds.Uses(t.ID, fields), t.ID, manifest.ID{Kind: "ServiceAccount", Namespace: namespace, Name: account}) {
				cures[id] = true
			}
		}
	}
}

// pause sleeps, and reports whether ctx is still alive.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
