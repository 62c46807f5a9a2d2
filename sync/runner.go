package sync

import (
	"context"
	"errors"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory"
	"moor.dev/moor/manifest"
	"moor.dev/moor/source"
)

// Runner runs passes for a command, with no daemon. All that it returns is redacted, but for the objects of Render.
type Runner struct{ engine *engine }

// NewRunner takes a nil config for Render and Compare, which need no cluster.
func NewRunner(config *rest.Config, options Options) (*Runner, error) {
	e, err := newEngine(options, source.Options{AllowLocal: true, UserSSH: true})
	if err != nil {
		return nil, err
	}
	if config != nil {
		if err := connectCommand(e, config); err != nil {
			e.close()
			return nil, err
		}
	}
	return &Runner{e}, nil
}

func connectCommand(e *engine, config *rest.Config) error {
	reviews, err := authorizationclient.NewForConfig(unthrottled(config))
	if err != nil {
		return err
	}
	// A tenant may not impersonate, and acts with its own rights. Whoever may gets what the daemon would get.
	e.impersonates = func(ctx context.Context, namespace, account string) bool {
		review, err := reviews.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "impersonate", Resource: "serviceaccounts", Namespace: namespace, Name: account},
		}}, metav1.CreateOptions{})
		return err != nil || review.Status.Allowed
	}
	e.beside = func(ctx context.Context, namespace string) (syncs []*api.Sync, err error) {
		list, err := e.syncs.Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			syncs = append(syncs, decode(&list.Items[i]).Sync)
		}
		return syncs, nil
	}
	return e.connect(config)
}

// Close removes what the runner has fetched.
func (r *Runner) Close() { r.engine.close() }

// Apply runs one pass of a suspended Sync, through all its waves, and returns the status that it
// wrote. With wait, it goes on until the objects are healthy, failed or out of time. A pass that
// fails is in the status, not in the error.
func (r *Runner) Apply(ctx context.Context, sync *api.Sync, in Input, wait bool, progress func(inventory.Event)) (api.Status, error) {
	changed := make(chan struct{}, 1)
	s, err := r.engine.open(ctx, sync, func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}, nil)
	if err != nil {
		return api.Status{}, err
	}
	defer s.close()
	if err := s.matchFinalizer(ctx, sync); err != nil {
		return api.Status{}, err
	}
	// This is how a broken installation is mended, when no daemon is there to make a dependency ready.
	alone := *sync
	alone.Spec.DependsOn, alone.Spec.Pin = nil, api.Pin{}
	o := order{sync: &alone, input: in, since: time.Now(), progress: progress}
	end, report, err := s.pass(ctx, o)
	for err == nil && (end.Waiting != "" || wait && len(end.Problems) == 0 && len(report.Unhealthy) > 0 && !report.Failed || report.Resume) {
		if !report.Resume {
			awaitChange(ctx, changed, end.Deadline, report.Again)
			report, err = s.tend(ctx, o.sync, false)
		}
		if err == nil && (report.Resume || !end.Deadline.IsZero() && time.Now().After(end.Deadline)) {
			end, report, err = s.pass(ctx, o)
		}
	}
	return s.written, s.censor(s.key).error(err)
}

// awaitChange waits for a signal, or for the first of the times that are set.
func awaitChange(ctx context.Context, changed <-chan struct{}, times ...time.Time) {
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, slices.MinFunc(times, time.Time.Compare))
		defer cancel()
	}
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

// Finalize does what the daemon does for a Sync that is being deleted, and returns its status while it cannot finish.
func (r *Runner) Finalize(ctx context.Context, sync *api.Sync) (status api.Status, done bool, err error) {
	s, err := r.engine.open(ctx, sync, func() {}, nil)
	if err != nil {
		return api.Status{}, false, err
	}
	defer s.close()
	end, done, err := s.finalize(ctx, sync)
	if err == nil && len(end.Problems) > 0 {
		err = end.Problems
	}
	return s.written, done, s.censor(s.key).error(err)
}

// Render gives a Sync's objects and warnings, with no cluster. Only the spec is read.
func (r *Runner) Render(ctx context.Context, sync *api.Sync, in Input) (manifest.Manifest, api.Problems, error) {
	j := r.engine.newJob(sync, in, nil)
	defer j.close()
	objects, warnings, err := j.renderOffline(ctx, nil)
	censor := r.engine.censor(keyOf(sync))
	return objects.Manifest, censor.problems(warnings), censor.error(err)
}

// Explanation is what made a live object.
type Explanation struct {
	Object manifest.ID `json:"object"`
	// Sync is NAMESPACE/NAME.
	Sync string `json:"sync"`
	URL  string `json:"url"`
	// Commit last changed the object; AppliedCommit is where its Sync is now.
	Commit        string          `json:"commit"`
	AppliedCommit string          `json:"appliedCommit"`
	Origin        manifest.Origin `json:"origin"`
	// Held is why its deletion waits, if it does.
	Held string `json:"held,omitempty"`
}

// Explain says what made a live object. kind is as kubectl takes it.
func (r *Runner) Explain(ctx context.Context, kind, namespace, name string) (Explanation, error) {
	if r.engine.cluster == nil {
		return Explanation{}, errors.New("explaining an object needs a cluster")
	}
	found, err := r.engine.cluster.Trace(ctx, kind, namespace, name)
	if err != nil {
		return Explanation{}, err
	}
	owner, err := r.engine.syncs.Namespace(found.Sync.Namespace).Get(ctx, found.Sync.Name, metav1.GetOptions{})
	if err != nil {
		return Explanation{}, err
	}
	sync := decode(owner)
	return Explanation{Object: found.Object, Sync: found.Sync.String(), URL: r.engine.redactor.Text(sync.Spec.Source.URL),
		Commit: found.Commit, AppliedCommit: sync.Status.AppliedCommit, Origin: found.Origin, Held: found.Held}, nil
}
