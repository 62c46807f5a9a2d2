package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// lookAgain bounds a wait for a change, since ages and Leases move with no event on a Sync.
	lookAgain = 5 * time.Second
	// settle lets a burst of changes cost one read.
	settle = 100 * time.Millisecond
)

// read returns the named Sync, or all when name is empty, and the resource version to watch from.
func (c *cluster) read(ctx context.Context, name string) ([]record, string, error) {
	if name == "" {
		return c.list(ctx)
	}
	sync, err := c.get(ctx, name)
	if err != nil {
		return nil, "", err
	}
	return []record{sync}, sync.ResourceVersion, nil
}

// follow shows look what read returns, now and after each change, until it is done or ctx ends.
// After the first read it outlasts an API server that is away, and says so on log.
func (c *cluster) follow(ctx context.Context, name string, log *screen, look func([]record) (done bool, err error)) error {
	for first, away := true, false; ; first = false {
		records, version, err := c.read(ctx, name)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			if done, err := look(records); done || err != nil {
				return err
			}
		case first || apierrors.IsNotFound(err) || apierrors.IsUnauthorized(err):
			return err
		case !away:
			log.item(yellow, "", "Trying again: "+err.Error())
		}
		away = err != nil
		pause := time.Second
		if !away && c.awaitChange(ctx, name, version) {
			pause = settle
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// awaitChange reports whether the watch worked. Where it does not, follow falls back to polling.
func (c *cluster) awaitChange(ctx context.Context, name, version string) bool {
	ctx, cancel := context.WithTimeout(ctx, lookAgain)
	defer cancel()
	options := metav1.ListOptions{ResourceVersion: version}
	if name != "" {
		options.FieldSelector = "metadata.name=" + name
	}
	watcher, err := c.syncs().Watch(ctx, options)
	if err != nil {
		return false
	}
	defer watcher.Stop()
	event, open := <-watcher.ResultChan()
	return ctx.Err() != nil || open && event.Type != watch.Error
}

// await follows one Sync for at most timeout. It says once when no daemon is there to end the wait.
func (p *program) await(ctx context.Context, c *cluster, name string, timeout time.Duration, look func(context.Context, record) (bool, error)) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	last, warned := record{}, false
	err := c.follow(limited, name, p.log, func(records []record) (bool, error) {
		last = records[0]
		done, err := look(limited, last)
		if !done && err == nil && !warned && last.DeletionTimestamp == nil && c.daemons(limited).absent(last) {
			p.log.line(yellow, "Waiting, but %s.", noDaemon(last))
			warned = true
		}
		return done, err
	})
	if errors.Is(err, context.DeadlineExceeded) && last.Sync != nil {
		return fmt.Errorf("gave up waiting after %s: see `%s`, or raise --timeout", timeout, last.command("status"))
	}
	return err
}
