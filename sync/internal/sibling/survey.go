package sibling

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"moor.dev/moor/api"
	"moor.dev/moor/manifest"
	"moor.dev/moor/source"
	"moor.dev/moor/sync/internal/gate"
	"moor.dev/moor/sync/internal/load"
)

// survey renders all the siblings of one Sync at one commit: those in the cluster, and those that
// the commit creates or changes.
type survey struct {
	shared   *Shared
	question Question
	// subject is equal for two surveys that would give the same answer.
	subject [sha256.Size]byte
	live    map[string]*api.Sync
	// inGit names the siblings that some render declares.
	inGit map[string]bool

	cancel   context.CancelFunc
	done     chan struct{}
	notified sync.Once
	// declared has each sibling's objects, and nil where its render failed. It and err are final once done is closed.
	declared map[string]*declaration
	err      error
}

func newSurvey(ctx context.Context, shared *Shared, question Question) *survey {
	s := &survey{
		shared: shared, question: question, done: make(chan struct{}),
		live: map[string]*api.Sync{}, inGit: map[string]bool{}, declared: map[string]*declaration{},
	}
	namespace := question.Sync.Namespace
	if question.Sync.Spec.Translate != nil {
		namespace = ""
	}
	others, err := shared.services.List(ctx, namespace)
	if err != nil {
		s.err = fmt.Errorf("the other Syncs cannot be listed: %w", err)
	}
	subject := []string{question.Commit, question.Digest}
	for _, other := range others {
		if s.isSibling(other) {
			s.live[s.nameOf(other.Key())] = other
			subject = append(subject, fmt.Sprint(other.UID, other.Generation))
		}
	}
	slices.Sort(subject)
	s.subject = sha256.Sum256([]byte(strings.Join(subject, " ")))
	return s
}

// nameOf leaves out the namespace where that is the asking Sync's own.
func (s *survey) nameOf(key types.NamespacedName) string {
	return strings.TrimPrefix(key.String(), s.question.Sync.Namespace+"/")
}

// isSibling also takes the remote's HEAD for the branch that it has been seen to be.
func (s *survey) isSibling(other *api.Sync) bool {
	own := s.question.Sync
	isNear := other.Namespace == own.Namespace || own.Spec.Translate != nil && other.Spec.Translate != nil &&
		other.TreeRoot() == own.TreeRoot()
	if other.Key() == own.Key() || !isNear || other.Spec.Mode == api.Observe || other.DeletionTimestamp != nil {
		return false
	}
	// The parent is rendered wherever it deploys, since the commit may create a sibling through it.
	if !sameCluster(own, other) && own.Annotations[api.OwnerAnnotation] != other.Key().String() {
		return false
	}
	if (own.Spec.Source.Ref == "") != (other.Spec.Source.Ref == "") && source.SameRepository(own.Spec.Source.URL, other.Spec.Source.URL) {
		seen := other.Status.AttemptedCommit
		return seen != "" && (seen == own.Status.AttemptedCommit || seen == s.question.Commit)
	}
	return gate.FollowsSameRef(own, other)
}

// sameCluster goes by the cluster Secret that each Sync names.
func sameCluster(a, b *api.Sync) bool {
	refA, refB := a.Spec.Cluster.SecretRef, b.Spec.Cluster.SecretRef
	if refA == "" || refB == "" {
		return refA == refB
	}
	return api.ResolveRef(a.Namespace, refA) == api.ResolveRef(b.Namespace, refB)
}

// start ends at once when there is no sibling, so that a Sync on its own never waits.
func (s *survey) start(ctx context.Context) {
	ctx, s.cancel = context.WithCancel(ctx)
	queue := slices.SortedFunc(maps.Values(s.live), func(a, b *api.Sync) int { return cmp.Compare(a.Name, b.Name) })
	// What Git says of a Sync comes later in the queue than the live one, and so replaces it.
	queue = append(queue, s.changedInGit(s.question.Sync, syncsIn(s.question.Objects))...)
	if len(queue) == 0 || s.err != nil {
		close(s.done)
		return
	}
	go func() {
		defer close(s.done)
		s.err = s.renderAll(ctx, queue)
	}()
}

func (s *survey) hasEnded() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// notify calls ended with the survey's error, once.
func (s *survey) notify(ended func(error)) {
	s.notified.Do(func() {
		go func() {
			<-s.done
			ended(s.err)
		}()
	})
}

func (s *survey) renderAll(ctx context.Context, queue []*api.Sync) error {
	tree, release, err := s.fetch(ctx)
	defer release()
	if err != nil {
		return fmt.Errorf("it is not known what Sync %s declares: %w", queue[0].Name, err)
	}
	for ; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		other := queue[0]
		declared := s.shared.declarationOf(ctx, other, s.actorFor(other), tree, s.question.Input.Dir != "")
		s.declared[s.nameOf(other.Key())] = declared
		if declared != nil {
			queue = append(queue, s.changedInGit(other, declared.syncs)...)
		}
		if !sameCluster(s.question.Sync, other) {
			s.declared[s.nameOf(other.Key())] = &declaration{}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.declared)) {
		if s.declared[name] == nil && (s.inGit[name] || !s.isLeaving(s.live[name])) {
			return fmt.Errorf("the render of Sync %s fails at this commit, so it is not known whether that Sync now declares it", name)
		}
	}
	return context.Cause(ctx)
}

// fetch gets a snapshot of the survey's own, since it may outlast the pass.
func (s *survey) fetch(ctx context.Context) (tree load.Tree, release func(), err error) {
	own, input := s.question.Sync, s.question.Input
	loader, release, err := s.shared.newLoader(ctx, load.Options{Sync: own, Input: input}, own)
	if err != nil {
		return tree, release, err
	}
	if input.Dir != "" || s.question.Commit == "" {
		tree, err = loader.Head(ctx, time.Now())
	} else {
		tree, err = loader.At(ctx, own.Spec, s.question.Commit)
	}
	return tree, release, err
}

// actorFor returns the Sync whose identity renders a sibling. One that so far is only text in Git
// does not get the identity that it names, or a tenant could borrow any.
func (s *survey) actorFor(other *api.Sync) *api.Sync {
	if other != s.live[s.nameOf(other.Key())] && s.shared.services.AccountOf(s.question.Sync) != "" {
		return s.question.Sync
	}
	return other
}

// isLeaving reports whether a Sync that no render declares was put there by one of them. Its
// directory has usually gone with it, and must not hold back its own removal.
func (s *survey) isLeaving(other *api.Sync) bool {
	owner := api.ResolveRef("", other.Annotations[api.OwnerAnnotation])
	return owner == s.question.Sync.Key() || s.declared[s.nameOf(owner)] != nil
}

// changedInGit returns the siblings among declared Syncs that are new, or that render otherwise than the live one.
func (s *survey) changedInGit(parent *api.Sync, declared []*api.Sync) (changed []*api.Sync) {
	if parent.Spec.Cluster.SecretRef != "" { // they go to that cluster, and are not this daemon's
		return nil
	}
	for _, inGit := range declared {
		if s.inGit[s.nameOf(inGit.Key())] {
			continue
		}
		other, live := new(*inGit), s.live[s.nameOf(inGit.Key())]
		if live != nil {
			other.Status = live.Status
		}
		if !s.isSibling(other) {
			continue
		}
		s.inGit[s.nameOf(other.Key())] = true
		if live == nil || settingsOf(live) != settingsOf(other) {
			changed = append(changed, other)
		}
	}
	return changed
}

// syncsIn returns the Syncs among objects, with the defaults that matter to a render.
func syncsIn(objects manifest.Manifest) (syncs []*api.Sync) {
	for object := range objects.All() {
		if id := object.ID(); id.Group != api.Group || id.Kind != api.Kind {
			continue
		}
		if sync, err := api.Decode(object.Fields()); err == nil {
			sync.Spec.Namespace, sync.Spec.Source.Path = cmp.Or(sync.Spec.Namespace, "default"), cmp.Or(sync.Spec.Source.Path, ".")
			syncs = append(syncs, sync)
		}
	}
	return syncs
}
