// Package pushrace makes a commit again when someone else has pushed to its branch first. Nothing is ever pushed with force.
package pushrace

import (
	"context"
	"errors"
)

// maxAttempts bounds the pushes of one commit, while others keep moving the branch.
const maxAttempts = 5

// Tip is the state of a branch that a commit is built on.
type Tip struct {
	Commit string
	// IsNew is true if the branch does not exist. Commit is then the one that it is to start from.
	IsNew bool
}

// Base is a fetched Tip.
type Base interface{ Tip() Tip }

type pushError struct{ error }

func (e pushError) Unwrap() error { return e.error }

// PushFailed marks err as a failure of the push itself, which may have lost a race.
func PushFailed(err error) error { return pushError{err} }

// Run calls pushOnto with what fetch returns. It does both again if the push failed and the branch has moved.
func Run[B Base, Result any](
	ctx context.Context, fetch func(context.Context) (B, error), pushOnto func(context.Context, B) (Result, error),
) (result Result, err error) {
	from, err := fetch(ctx)
	if err != nil {
		return result, err
	}
	for attempt := 1; ; attempt++ {
		result, err = pushOnto(ctx, from)
		if _, isPush := errors.AsType[pushError](err); !isPush || attempt == maxAttempts {
			return result, err
		}
		// Servers word a lost race in many ways, so the branch itself is asked.
		next, fetchErr := fetch(ctx)
		if fetchErr != nil || next.Tip() == from.Tip() {
			return result, err
		}
		from = next
	}
}
