package rig

import (
	"fmt"
	"time"
)

// ConfigMap holds the value under "key".
func ConfigMap(name, value string) Object {
	return New("v1", "ConfigMap", name).With("data: {key: %q}", value)
}

// Secret holds the value under "key".
func Secret(name, value string) Object {
	return New("v1", "Secret", name).With("stringData: {key: %q}", value)
}

// Namespace returns a Namespace.
func Namespace(name string) Object { return New("v1", "Namespace", name) }

// ServiceAccount returns a ServiceAccount.
func ServiceAccount(name string) Object { return New("v1", "ServiceAccount", name) }

// ClusterRole returns a ClusterRole with no rules.
func ClusterRole(name string) Object { return New("rbac.authorization.k8s.io/v1", "ClusterRole", name) }

// Service selects the Deployment of its name.
func Service(name string) Object {
	return New("v1", "Service", name).With("spec: {selector: {app: %q}, ports: [{name: http, port: 80}]}", name)
}

// Claim returns a PersistentVolumeClaim, which nothing binds.
func Claim(name string) Object {
	return New("v1", "PersistentVolumeClaim", name).With("spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}")
}

// Deployment declares no replicas. It is not healthy until RollOut says so.
func Deployment(name string) Object {
	return New("apps/v1", "Deployment", name).Selecting(name).Running("image: example/app:1")
}

// Selecting sets a workload's selector, which cannot be changed, and its Pods' labels.
func (o Object) Selecting(app string) Object {
	return o.With("spec: {selector: {matchLabels: {app: %[1]q}}, template: {metadata: {labels: {app: %[1]q}}}}", app)
}

// Running sets the fields of a workload's one container, given as the inside of a YAML flow map.
func (o Object) Running(fields string) Object {
	return o.With("spec: {template: {spec: {containers: [{name: main, %s}]}}}", fields)
}

// Job runs until Finish ends it.
func Job(name, image string) Object {
	return New("batch/v1", "Job", name).With("spec: {template: {spec: {restartPolicy: Never}}}").Running("image: " + image)
}

// WidgetCRD defines the namespaced kind Widget, with any fields, in a group of the test's own.
func WidgetCRD(group string) Object {
	return New("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets."+group).With(`
spec:
  group: %s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`, group)
}

// Widget returns an object of WidgetCRD's kind.
func Widget(group, name string) Object { return New(group+"/v1", "Widget", name) }

// RollOut reports a Deployment as rolled out, in place of its controller.
func (c *Client) RollOut(deployment Object) {
	c.t.Helper()
	live := c.Must(deployment)
	c.Patch(Controller, live, fmt.Sprintf(`
status:
  observedGeneration: %s
  replicas: %[2]s
  updatedReplicas: %[2]s
  readyReplicas: %[2]s
  availableReplicas: %[2]s
  conditions:
    - {type: Available, status: "True"}
    - {type: Progressing, status: "True", reason: NewReplicaSetAvailable}`,
		live.Field("metadata.generation"), live.Field("spec.replicas")), "status")
}

// Finish reports a Job as complete or failed, in place of its controller.
func (c *Client) Finish(job Object, succeeded bool) {
	c.t.Helper()
	c.Patch(Controller, job, FinishedJob(succeeded), "status")
}

// FinishedJob returns the patch that Finish sends. The server insists on both conditions.
func FinishedJob(succeeded bool) string {
	format := `status: {startTime: %[1]q, failed: 1, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]}`
	if succeeded {
		format = `status: {startTime: %[1]q, completionTime: %[1]q, succeeded: 1,
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`
	}
	return fmt.Sprintf(format, time.Now().UTC().Format(time.RFC3339))
}
