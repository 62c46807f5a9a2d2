package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"moor.dev/moor/api"
)

func (p *program) deleteCommand() *cobra.Command {
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a Sync",
		Long: `Delete a Sync. Its objects stay, unless its deletionPolicy is Delete: then this waits until
they are gone, and exits 1 when a guard holds some of them for "moor approve".`,
		Example:           "  moor delete shop",
		Args:              syncName,
		ValidArgsFunction: p.completeSyncName,
		RunE: func(command *cobra.Command, args []string) error {
			return p.delete(command.Context(), args[0], timeout)
		},
	}
	timeoutFlag(command, &timeout)
	return command
}

func (p *program) delete(ctx context.Context, name string, timeout time.Duration) error {
	c, s, err := p.open(ctx, name)
	if err != nil {
		return err
	}
	if s.Spec.DeletionPolicy == api.Delete {
		p.out.line(plain, "Deleting %s and, since its deletionPolicy is Delete, its %s.", name, count(s.Status.Objects, "object"))
	} else {
		p.out.line(plain, "Deleting %s, and leaving its %s in the cluster.", name, count(s.Status.Objects, "object"))
	}
	if owner := s.Annotations[api.OwnerAnnotation]; owner != "" {
		p.log.line(yellow, "Sync %s declares it, and will make it again unless you remove it from Git.", oneLine(owner))
	}
	if err := c.ensureFinalizer(ctx, name); err != nil {
		return err
	}
	if err := c.syncs().Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &s.UID}}); err != nil {
		return c.advise(err)
	}
	err = p.await(ctx, c, name, timeout, func(ctx context.Context, now record) (bool, error) {
		if now.UID != s.UID {
			return true, nil
		}
		return p.deletionEnded(ctx, c, now)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	p.out.line(plain, "Deleted %s.", name)
	return nil
}

// ensureFinalizer keeps the promise of a deletionPolicy that no daemon has seen yet.
func (c *cluster) ensureFinalizer(ctx context.Context, name string) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		s, err := c.get(ctx, name)
		if err != nil || s.Spec.DeletionPolicy != api.Delete || s.DeletionTimestamp != nil || slices.Contains(s.Finalizers, api.Finalizer) {
			return err
		}
		_, err = c.patch(ctx, name, fields{"metadata": fields{"resourceVersion": s.ResourceVersion, "finalizers": append(s.Finalizers, api.Finalizer)}})
		return err
	})
}

// deletionEnded does the daemon's part for a Sync that no daemon serves, and fails when only a person can go on.
func (p *program) deletionEnded(ctx context.Context, c *cluster, s record) (bool, error) {
	if !slices.Contains(s.Finalizers, api.Finalizer) {
		return false, nil
	}
	if s.undecodable != nil {
		return false, fmt.Errorf("%w: mend it, so that its objects can be deleted", s.undecodable)
	}
	if s.Spec.Suspend || c.daemons(ctx).absent(s) {
		runner, err := newRunner(c, defaultRenderTimeout)
		if err != nil {
			return false, err
		}
		defer runner.Close()
		var done bool
		if s.Status, done, err = runner.Finalize(ctx, s.Sync); done || err != nil {
			return done, err
		}
	} else if s.behind() {
		// A deletion raises the generation, so this status is from before it.
		return false, nil
	}
	if s.Status.HeldCount > 0 && !s.approved() {
		printHeld(p.out, s)
		return false, fmt.Errorf("%s stays until its held deletions are approved, or its deletionPolicy is Orphan", s.Name)
	}
	return false, nil
}
