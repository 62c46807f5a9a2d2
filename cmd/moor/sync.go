package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"moor.dev/moor/api"
)

type syncOptions struct {
	retry, wait bool
	timeout     time.Duration
}

func (p *program) syncCommand() *cobra.Command {
	var options syncOptions
	command := &cobra.Command{
		Use:   "sync NAME",
		Short: "Ask the daemon for a poll and a pass now",
		Example: `  moor sync shop --wait
  moor sync shop --retry`,
		Args:              syncName,
		ValidArgsFunction: p.completeSyncName,
		RunE:              func(command *cobra.Command, args []string) error { return p.sync(command.Context(), args[0], options) },
	}
	command.Flags().BoolVar(&options.retry, "retry", false, "start failed runs again")
	command.Flags().BoolVar(&options.wait, "wait", false, "wait for the pass to end, and exit 1 if it fails")
	timeoutFlag(command, &options.timeout)
	return command
}

func (p *program) sync(ctx context.Context, name string, options syncOptions) error {
	c, s, err := p.open(ctx, name)
	if err != nil {
		return err
	}
	if err := checkActive(s); err != nil {
		return err
	}
	request := time.Now().UTC().Format(time.RFC3339Nano)
	annotations := fields{api.RequestedAtAnnotation: request}
	if options.retry {
		annotations[api.RetryAnnotation] = request
	}
	if s, err = c.patch(ctx, name, fields{"metadata": fields{"annotations": annotations}}); err != nil {
		return err
	}
	if !options.wait {
		p.out.line(plain, "Requested a pass of %s.", name)
		p.noteAbsentDaemon(ctx, c, s)
		return nil
	}
	return p.await(ctx, c, name, options.timeout, func(_ context.Context, s record) (bool, error) {
		// The pass for a later request answers this one too.
		if s.Status.HandledRequest != request && s.requestPending() {
			return false, checkActive(s)
		}
		if s.is(api.Synced) || s.failed(api.Synced) {
			return true, p.printOutcome(s, false)
		}
		p.out.line(yellow, "The pass of %s is waiting: %s", name, reasonOf(s.condition(api.Synced)))
		return true, nil
	})
}

func checkActive(s record) error {
	if s.Spec.Suspend {
		return fmt.Errorf("%s is suspended: run `%s`, or `%s` for one pass from here", s.Name, s.command("resume"), s.command("apply"))
	}
	return s.undecodable
}
