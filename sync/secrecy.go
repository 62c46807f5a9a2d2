package sync

import (
	"slices"
	"strings"

	"moor.dev/moor/api"
)

// secrecy is one of the sets of a Sync's secrets that the redactor knows. They are replaced one by
// one, so that a broken commit does not make it forget the secrets that are live.
type secrecy string

const (
	newest      secrecy = "newest"
	broken      secrecy = "broken"
	earlier     secrecy = "earlier"
	credentials secrecy = "credentials"
)

func (s secrecy) of(key string) string { return key + " " + string(s) }

// data is the set of the data of the Secrets that a render declares.
func (s secrecy) data() secrecy { return s + " data" }

func derivedOwners(key string) []string {
	return []string{newest.of(key), broken.of(key), earlier.of(key)}
}

func secretOwners(key string) []string {
	return append(derivedOwners(key), credentials.of(key), newest.data().of(key), earlier.data().of(key))
}

// publicKeys are the keys of credentials whose values errors need to name.
var publicKeys = []string{"username", "known_hosts", "ca.crt", "caFile", "tls.crt", "identity.pub", "githubAppID",
	"githubAppInstallationID", "githubAppInstallationOwner", "githubAppBaseURL"}

func confidential(data map[string][]byte) (values []string) {
	for key, value := range data {
		if !slices.Contains(publicKeys, key) {
			values = append(values, strings.TrimSpace(string(value)))
		}
	}
	return values
}

// censor redacts what is said of one Sync.
type censor struct {
	text func(string) string
	// name spares the data of declared Secrets: that one holds "postgres" does not make the
	// StatefulSet of that name a secret.
	name func(string) string
}

func (e *engine) censor(key string) censor {
	return censor{e.redactor.Only(secretOwners(key)...), e.redactor.Only(derivedOwners(key)...)}
}

func (c censor) problems(problems []api.Problem) api.Problems {
	problems = slices.Clone(problems)
	for i, p := range problems {
		problems[i] = api.Problem{Object: c.name(p.Object), File: c.name(p.File), Line: p.Line, Message: c.text(p.Message)}
	}
	return problems
}

// redactedError keeps an error's type for its caller, and changes only its words.
type redactedError struct {
	error
	text string
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.error }

func (c censor) error(err error) error {
	if err == nil {
		return nil
	}
	if problems := api.ProblemsOf(err); len(problems) > 1 || problems[0] != (api.Problem{Message: err.Error()}) {
		return c.problems(problems)
	}
	return redactedError{err, c.text(err.Error())}
}
