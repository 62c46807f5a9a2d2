package pushrace

import (
	"context"
	"errors"
	"strconv"
	"testing"
)

type base Tip

func (b base) Tip() Tip { return Tip(b) }

func TestOnlyAPushThatLostARaceIsTriedAgain(t *testing.T) {
	refused := errors.New("refused")
	for _, c := range []struct {
		name string
		// The branch moves after each of the first moves attempts. The first failures attempts end with err.
		moves, failures int
		err             error
		wantAttempts    int
		wantErr         error
	}{
		{"a lost race", 2, 2, PushFailed(refused), 3, nil},
		{"a branch that never rests", 100, 100, PushFailed(refused), maxAttempts, refused},
		{"a refusal, with the branch where it was", 0, 100, PushFailed(refused), 1, refused},
		{"a failure before the push", 100, 100, refused, 1, refused},
	} {
		attempts := 0
		fetch := func(context.Context) (base, error) { return base{Commit: strconv.Itoa(min(attempts, c.moves))}, nil }
		builtOn, err := Run(t.Context(), fetch, func(_ context.Context, from base) (string, error) {
			attempts++
			if attempts <= c.failures {
				return from.Commit, c.err
			}
			return from.Commit, nil
		})
		if attempts != c.wantAttempts || !errors.Is(err, c.wantErr) || builtOn != strconv.Itoa(attempts-1) {
			t.Errorf("%s: %d attempts, the last on commit %s, with the error %v", c.name, attempts, builtOn, err)
		}
	}
}
