package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (p *program) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "resume NAME",
		Short:             "End a suspension or a rollback, and follow Git again",
		Example:           "  moor resume shop",
		Args:              syncName,
		ValidArgsFunction: p.completeSyncName,
		RunE:              func(command *cobra.Command, args []string) error { return p.resume(command.Context(), args[0]) },
	}
}

func (p *program) resume(ctx context.Context, name string) error {
	c, before, err := p.open(ctx, name)
	if err != nil {
		return err
	}
	s, err := c.patch(ctx, name, fields{"spec": fields{"suspend": nil, "pin": nil}})
	if err != nil {
		return err
	}
	switch {
	case before.Spec.Pin.Commit != "":
		p.out.line(plain, "Resumed %s: it is no longer pinned to %s.", name, short(before.Spec.Pin.Commit))
	case before.Spec.Suspend:
		p.out.line(plain, "Resumed %s.", name)
	default:
		p.out.line(plain, "%s was neither suspended nor pinned.", name)
	}
	p.noteAbsentDaemon(ctx, c, s)
	return nil
}
