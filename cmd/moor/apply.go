package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"moor.dev/moor/api"
	"moor.dev/moor/deploy"
	"moor.dev/moor/source"
	"moor.dev/moor/sync"
)

// overtakeAfter is how long a pass may go on once a newer save waits for it.
const overtakeAfter = 2 * time.Second

type applyOptions struct {
	name, url, dir, ref, path, targetNamespace string
	set                                        []string
	wait, watch                                bool
	renderTimeout                              time.Duration
}

func (p *program) applyCommand() *cobra.Command {
	var options applyOptions
	command := &cobra.Command{
		Use:   "apply NAME (--url URL | --dir DIR)",
		Short: "Run one pass from here, with no daemon",
		Long: `Run one pass from here, with no daemon and no prior set-up. It is recorded in a suspended
Sync, so that the next pass prunes, and "moor resume" hands it to the daemon.

A Sync that exists must be suspended. It keeps all that the flags do not name.`,
		Example: `  moor apply shop --url https://git.example.com/shop.git --path clusters/prod --wait
  moor apply shop --dir . --watch`,
		Args:              syncName,
		ValidArgsFunction: p.completeSyncName,
		RunE: func(command *cobra.Command, args []string) error {
			options.name = args[0]
			return p.apply(command.Context(), options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.url, "url", "", "the Git repository")
	flags.StringVar(&options.dir, "dir", "", "a local directory, as it is now")
	flags.StringVar(&options.ref, "ref", "", "a branch, tag, commit or semver:RANGE; with --dir, a revision of that repository")
	flags.StringVar(&options.path, "path", "", "the directory or file to render, under the repository or --dir")
	flags.StringVar(&options.targetNamespace, "target-namespace", "", "the namespace of objects that name none")
	flags.BoolVar(&options.wait, "wait", false, "wait until the objects are healthy, for at most the Sync's timeout")
	flags.BoolVarP(&options.watch, "watch", "w", false, "pass again on each saved file; needs --dir")
	setFlag(command, &options.set)
	renderTimeoutFlag(command, &options.renderTimeout)
	return command
}

func (o applyOptions) check() error {
	switch {
	case o.url != "" && o.dir != "":
		return misusef("give --url or --dir, not both")
	case o.watch && (o.dir == "" || o.ref != ""):
		return misusef("--watch follows saved files: give --dir, and no --ref")
	}
	return checkNamespace("--target-namespace", o.targetNamespace)
}

func (p *program) apply(ctx context.Context, options applyOptions) error {
	if err := options.check(); err != nil {
		return err
	}
	input, local := sync.Input{Set: options.set}, place{}
	if options.dir != "" {
		var err error
		if local, err = locate(options.dir, ""); err != nil {
			return err
		}
		input.Dir, input.Ref = local.root, options.ref
	}
	c, err := p.connect()
	if err != nil {
		return err
	}
	// Of two first applies at once, the one that loses finds the other's Sync.
	if err := retry.OnError(retry.DefaultRetry, apierrors.IsAlreadyExists, func() error { return c.recordApply(ctx, options, local) }); err != nil {
		return err
	}
	runner, err := newRunner(c, options.renderTimeout)
	if err != nil {
		return err
	}
	defer runner.Close()
	pass := func(ctx context.Context) error { return p.pass(ctx, c, runner, input, options) }
	if options.watch {
		return p.passOnEachSave(ctx, local.root, pass)
	}
	return pass(ctx)
}

// recordApply creates or updates the suspended Sync that holds the inventory.
func (c *cluster) recordApply(ctx context.Context, options applyOptions, local place) error {
	existing, err := c.get(ctx, options.name)
	isNew := apierrors.IsNotFound(err)
	switch {
	case isNew && options.url == "" && options.dir == "":
		return misusef("there is no Sync %q in namespace %s yet: give --url or --dir", options.name, c.namespace)
	case err != nil && !isNew:
		return err
	case !isNew && checkApplicable(existing) != nil:
		return checkApplicable(existing)
	}
	if err := deploy.Bootstrap(ctx, c.client, c.namespace); err != nil {
		return c.advise(err)
	}
	if isNew {
		_, err = c.create(ctx, newSync(c.namespace, options.name, options.spec(local, nil)))
	} else {
		_, err = c.patch(ctx, options.name, fields{"spec": options.spec(local, existing.Sync)})
	}
	return err
}

// spec returns what the flags say of a new Sync, or change in an existing one.
func (o applyOptions) spec(local place, existing *api.Sync) fields {
	from := api.Source{Ref: o.ref, Path: o.path}
	switch {
	case o.url != "":
		from.URL = absoluteURL(o.url, ".")
	case o.dir != "" && existing == nil:
		from = api.Source{URL: originURL(local.root), Path: local.sourcePath(o.path, "")}
	case o.dir != "":
		from = api.Source{Path: local.sourcePath(o.path, existing.Spec.Source.Path)}
	}
	spec := specOf(from, o.targetNamespace)
	if existing == nil {
		spec["suspend"] = true
	}
	return spec
}

// refusal ends --watch too, where a failed pass does not.
type refusal struct{ error }

func checkApplicable(s record) error {
	switch {
	case s.DeletionTimestamp != nil:
		return refusal{fmt.Errorf("%s is being deleted: finish that with `%s`", s.Name, s.command("delete"))}
	case !s.Spec.Suspend:
		return refusal{fmt.Errorf("%s is not suspended, so the daemon would undo this: run `%s` first", s.Name, s.command("suspend"))}
	}
	return s.undecodable
}

func (p *program) pass(ctx context.Context, c *cluster, runner *sync.Runner, input sync.Input, options applyOptions) error {
	s, err := c.get(ctx, options.name)
	if apierrors.IsNotFound(err) {
		return refusal{err}
	} else if err != nil {
		return err
	}
	if err := checkApplicable(s); err != nil {
		return err
	}
	p.log.progress("Rendering %s", s.Spec.Source.Path)

	s.Status, err = runner.Apply(ctx, s.Sync, input, options.wait, showProgress(p.log))
	p.log.endProgress()
	if err != nil {
		return err
	}
	return p.printOutcome(s, options.wait)
}

func (p *program) passOnEachSave(ctx context.Context, dir string, pass func(context.Context) error) error {
	watching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	saved := make(chan struct{}, 1)
	go func() {
		stop(source.WatchDirectory(watching, dir, func() {
			select {
			case saved <- struct{}{}:
			default:
			}
		}))
	}()
	for watching.Err() == nil {
		savedMeanwhile, err := untilOvertaken(watching, saved, pass)
		if errors.As(err, &refusal{}) {
			return err
		}
		if savedMeanwhile || watching.Err() != nil {
			continue
		}
		if err != nil {
			p.printError(err)
		}
		p.log.line(plain, "Watching %s; Ctrl-C stops.", dir)
		select {
		case <-saved:
		case <-watching.Done():
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("watching %s: %w", dir, context.Cause(watching))
}

// untilOvertaken runs a pass, and ends one that a stuck wave keeps from a newer save.
func untilOvertaken(ctx context.Context, saved <-chan struct{}, pass func(context.Context) error) (savedMeanwhile bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error)
	go func() { ended <- pass(ctx) }()
	select {
	case err := <-ended:
		return false, err
	case <-saved:
		defer time.AfterFunc(overtakeAfter, cancel).Stop()
		return true, <-ended
	}
}
