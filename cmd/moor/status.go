package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"moor.dev/moor/api"
)

type statusOptions struct {
	name, output               string
	allNamespaces, watch, wait bool
	timeout                    time.Duration
}

func (p *program) statusCommand() *cobra.Command {
	var options statusOptions
	command := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show all Syncs, or one in detail",
		Long: `Show all Syncs, or one in detail. It reads the cluster, so it works with the daemon down.

It exits 0 whatever it reports. With --wait it exits 0 once Ready is true for the
current spec, and 1 when the pass or an object has failed, or at --timeout.`,
		Example: `  moor status -A
  moor status shop --wait --timeout 5m`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if options.allNamespaces {
				return errors.New("-A takes no NAME: name the Sync's namespace with -n")
			}
			return syncName(command, args)
		},
		ValidArgsFunction: p.completeSyncName,
		RunE: func(command *cobra.Command, args []string) error {
			options.name = strings.Join(args, "")
			return p.status(command.Context(), options)
		},
	}
	outputFlag(command, &options.output, "text", "json")
	command.Flags().BoolVarP(&options.allNamespaces, "all-namespaces", "A", false, "list the Syncs of every namespace")
	command.Flags().BoolVarP(&options.watch, "watch", "w", false, "show it again on each change")
	command.Flags().BoolVar(&options.wait, "wait", false, "wait until ready or failed")
	timeoutFlag(command, &options.timeout)
	return command
}

func (p *program) status(ctx context.Context, options statusOptions) error {
	c, err := p.connect()
	if err != nil {
		return err
	}
	if options.allNamespaces {
		c.namespace = ""
	}
	limited, cancel := ctx, func() {}
	if options.wait {
		limited, cancel = context.WithTimeout(ctx, options.timeout)
	}
	defer cancel()

	var latest []record
	var shown string
	err = c.follow(limited, options.name, p.log, func(records []record) (done bool, err error) {
		latest, done = records, !options.watch
		if options.wait {
			done, err = allReady(records)
		}
		if done || err != nil || options.watch {
			err = errors.Join(err, p.showStatus(records, options, c.daemons(limited), &shown))
		}
		return done, err
	})
	switch {
	case options.wait && errors.Is(err, context.DeadlineExceeded) && latest != nil:
		timedOut := fmt.Errorf("not ready after %s: see why above, or raise --timeout", options.timeout)
		return errors.Join(timedOut, p.showStatus(latest, options, c.daemons(ctx), &shown))
	case options.watch && !options.wait && ctx.Err() != nil:
		return nil
	}
	return err
}

// showStatus prints the Syncs unless they are in the state that was last shown.
func (p *program) showStatus(records []record, options statusOptions, vacant vacancy, shown *string) error {
	var state strings.Builder
	state.WriteString("shown")
	for _, sync := range records {
		fmt.Fprintln(&state, sync.UID, sync.ResourceVersion, options.output == "text" && vacant.absent(sync))
	}
	redraws := options.watch && options.output == "text"
	// A terminal is redrawn even so, to keep its ages true.
	if state.String() == *shown && (!redraws || p.out.width == 0) {
		return nil
	}
	if redraws {
		p.out.nextFrame(*shown == "")
	}
	*shown = state.String()
	switch {
	case options.output == "json" && options.name != "":
		return p.out.json(records[0].raw)
	case options.output == "json":
		objects := make([]fields, len(records))
		for i, sync := range records {
			objects[i] = sync.raw
		}
		return p.out.json(listOf(objects))
	case options.name != "":
		printDetail(p.out, records[0], vacant, time.Now())
	case len(records) > 0:
		printOverview(p.out, records, options.allNamespaces, vacant, time.Now())
	case options.allNamespaces:
		p.log.line(plain, "No Syncs. Make one with `moor create`.")
	default:
		p.log.line(plain, "No Syncs in namespace %s. Make one with `moor create`, or look everywhere with -A.", p.namespace())
	}
	return p.out.err
}

func allReady(records []record) (bool, error) {
	if len(records) == 0 {
		return false, errors.New("there is no Sync to wait for")
	}
	all := true
	for _, sync := range records {
		isReady, err := ready(sync)
		if err != nil {
			return false, err
		}
		all = all && isReady
	}
	return all, nil
}

// ready judges only a status that answers the current spec and the last request.
func ready(sync record) (bool, error) {
	current := !sync.behind() && !sync.requestPending()
	switch {
	case sync.undecodable != nil:
		return false, fmt.Errorf("%s: %w", sync.Name, sync.undecodable)
	case current && sync.is(api.Ready):
		return true, nil
	case current && sync.failed(api.Synced):
		return false, fmt.Errorf("%s is not synced: %s", sync.Name, reasonOf(sync.condition(api.Synced)))
	case current && sync.failed(api.Healthy):
		return false, fmt.Errorf("%s is not healthy: %s", sync.Name, reasonOf(sync.condition(api.Healthy)))
	case sync.Spec.Suspend:
		return false, fmt.Errorf("%s is suspended, so its status will not change: run `%s`", sync.Name, sync.command("resume"))
	}
	return false, nil
}
