package main

import "github.com/spf13/cobra"

func (p *program) suspendCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "suspend NAME",
		Short:             "Stop a Sync's passes and drift repair",
		Example:           "  moor suspend shop",
		Args:              syncName,
		ValidArgsFunction: p.completeSyncName,
		RunE: func(command *cobra.Command, args []string) error {
			c, err := p.connect()
			if err != nil {
				return err
			}
			s, err := c.patch(command.Context(), args[0], fields{"spec": fields{"suspend": true}})
			if err != nil {
				return err
			}
			p.out.line(plain, "Suspended %s until `%s`.", s.Name, s.command("resume"))
			return nil
		},
	}
}
