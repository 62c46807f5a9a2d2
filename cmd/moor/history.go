package main

import (
	"time"

	"github.com/spf13/cobra"

	"moor.dev/moor/api"
)

func (p *program) historyCommand() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:               "history NAME",
		Short:             "List a Sync's recent passes, newest first",
		Example:           "  moor history shop",
		Args:              syncName,
		ValidArgsFunction: p.completeSyncName,
		RunE: func(command *cobra.Command, args []string) error {
			_, s, err := p.open(command.Context(), args[0])
			switch {
			case err != nil:
				return err
			case output == "json":
				return p.out.json(append([]api.Pass{}, s.Status.History...))
			case len(s.Status.History) == 0:
				p.log.line(plain, "No pass of %s has reached a commit yet: see `%s`.", s.Name, s.command("status"))
			default:
				printHistory(p.out, s.Status.History, time.Now())
			}
			return nil
		},
	}
	outputFlag(command, &output, "text", "json")
	return command
}

func printHistory(s *screen, history []api.Pass, now time.Time) {
	styles := map[api.Outcome]style{api.OutcomeFailed: red, api.OutcomeHealthy: green}
	rows := []row{cells(bold, "COMMIT", "WHEN", "OUTCOME", "OBJECTS", "AUTHOR", "SUBJECT")}
	for _, pass := range history {
		rows = append(rows, cells(styles[pass.Outcome],
			short(pass.Commit), ago(pass.Time, now), string(pass.Outcome), describeCounts(pass.Counts), pass.Author, pass.Subject))
	}
	s.table("", rows...)
}
