package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"moor.dev/moor/api"
)

const (
	fullHashLength = 40
	// shortestPrefix is the shortest abbreviation that Git takes.
	shortestPrefix = 4
)

func (p *program) rollbackCommand() *cobra.Command {
	var to string
	command := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Go back to the last healthy commit",
		Long: `Pin a Sync to its last healthy commit, or to the healthy one before when that is the current
commit. A second rollback goes further back. No Job or Pod is run again.

The pin lasts until Git renders differently from the rejected commit, or "moor resume".`,
		Example: `  moor rollback shop
  moor rollback shop --to 9f2c41d`,
		Args:              syncName,
		ValidArgsFunction: p.completeSyncName,
		RunE:              func(command *cobra.Command, args []string) error { return p.rollback(command.Context(), args[0], to) },
	}
	command.Flags().StringVar(&to, "to", "", "go to this `commit`: a full hash, or the start of one in the history")
	return command
}

func (p *program) rollback(ctx context.Context, name, to string) error {
	c, s, err := p.open(ctx, name)
	if err != nil {
		return err
	}
	pin, err := rollbackPin(s, to)
	if err != nil {
		return err
	}
	if s, err = c.patch(ctx, name, fields{"spec": fields{"pin": fields{"commit": pin.Commit, "rejected": pin.Rejected}}}); err != nil {
		return err
	}
	p.out.line(plain, "Pinned %s to %s", name, oneLine(describeCommit(s.Status, pin.Commit, time.Now())))
	p.out.line(plain, "It stays there until %s.", endOfPin(s))
	if s.Spec.Suspend {
		p.log.line(yellow, "%s is suspended, and resuming drops the pin. To have it applied:", name)
		p.log.line(yellow, `  kubectl patch sync %s -n %s --type merge -p '{"spec":{"suspend":false}}'`, name, s.Namespace)
	} else {
		p.noteAbsentDaemon(ctx, c, s)
	}
	return nil
}

func rollbackPin(s record, to string) (pin api.Pin, err error) {
	if s.undecodable != nil {
		return pin, s.undecodable
	}
	switch {
	case s.Status.AttemptedCommit == "":
		return pin, fmt.Errorf("%s has reached no commit yet, so there is none to go back from: see `%s`", s.Name, s.command("status"))
	case s.Spec.Pin.Commit != "":
		pin.Rejected = s.Spec.Pin.Rejected
	default:
		pin.Rejected = cmp.Or(s.Status.WaitingCommit, s.Status.AttemptedCommit)
	}
	if to == "" {
		pin.Commit, err = lastHealthy(s, pin.Rejected)
	} else if pin.Commit, err = findCommit(s, strings.ToLower(to)); err == nil && pin.Commit == pin.Rejected {
		err = fmt.Errorf("%s is the commit to go back from: choose another, or follow Git with `%s`", short(pin.Commit), s.command("resume"))
	}
	return pin, err
}

func lastHealthy(s record, rejected string) (string, error) {
	pinned, history := s.Spec.Pin.Commit, s.Status.History
	if healthy := s.Status.HealthyCommit; pinned == "" && healthy != "" && healthy != rejected {
		return healthy, nil
	}
	// Rollbacks put old commits at the top of the history, so go on from where the pinned one first appeared.
	for i, pass := range slices.Backward(history) {
		if pinned != "" && pass.Commit == pinned {
			history = history[i+1:]
			break
		}
	}
	for _, pass := range history {
		if pass.Outcome == api.OutcomeHealthy && pass.Commit != rejected && pass.Commit != "" {
			return pass.Commit, nil
		}
	}
	return "", fmt.Errorf("%s has no earlier healthy commit in `%s`: name one with --to", s.Name, s.command("history"))
}

func findCommit(s record, prefix string) (string, error) {
	if len(prefix) < shortestPrefix || len(prefix) > fullHashLength || strings.Trim(prefix, "0123456789abcdef") != "" {
		return "", misusef("--to takes a commit's hash, or at least its first %d digits", shortestPrefix)
	}
	if len(prefix) == fullHashLength {
		return prefix, nil
	}
	var found []string
	for _, pass := range s.Status.History {
		if strings.HasPrefix(pass.Commit, prefix) && !slices.Contains(found, pass.Commit) {
			found = append(found, pass.Commit)
		}
	}
	if len(found) != 1 {
		return "", fmt.Errorf("%s matches %s in `%s`: give the full hash", prefix, count(len(found), "commit"), s.command("history"))
	}
	return found[0], nil
}
