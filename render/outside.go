package render

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"moor.dev/moor/api"
	"moor.dev/moor/manifest"
	"moor.dev/moor/render/internal/helm"
	"moor.dev/moor/render/internal/tree"
)

const (
	// maxQuestions bounds the different things that one render asks for. Each is asked again before its result is reused.
	maxQuestions = 10_000
	// answerSize is about what an answer costs in memory, apart from its question's texts.
	answerSize = 256
)

var errNoRemote = errors.New("nothing can be fetched here: commit it to the repository")

// outside puts a render's questions to everything but its files, and keeps each so that it can be put again.
type outside struct {
	reader  *tree.Reader
	in      Input
	asked   map[fingerprint]bool
	answers []answer
	home    *homeAccess
	// liveBytes is the size of the live objects and lists that were read.
	liveBytes int
	// usedRemote and usedLookup are set once the render has asked for remote content, or a chart has called lookup.
	usedRemote, usedLookup bool
	// listedClusters has what each selector of forEach listed.
	listedClusters map[string]fingerprint
	// usedCommit is set once a file has referred to ${git.commit}.
	usedCommit atomic.Bool
}

func newOutside(reader *tree.Reader, in Input) *outside {
	return &outside{reader: reader, in: in, asked: map[fingerprint]bool{},
		home: newHomeAccess(in), listedClusters: map[string]fingerprint{}}
}

// answer must not hold on to an Input, whose snapshot would then never be freed.
type answer struct {
	ask func(context.Context, Input) fingerprint
	was fingerprint
}

// inquire asks a question, and keeps it with the fingerprint of the part of its answer that matters.
func inquire[T any](o *outside, question any, ask func(context.Context, Input) (T, error), matters func(T) any) (T, error) {
	digest := func(reply T, err error) fingerprint {
		if err != nil {
			return fingerprint{}
		}
		return fingerprintOf(matters(reply))
	}
	var reply T
	text, _ := json.Marshal(question) // A question is made of strings.
	key := fingerprintOf(text)
	if !o.asked[key] && len(o.asked) >= maxQuestions {
		return reply, fmt.Errorf("the render asks for more than the limit of %d live objects and remote files", maxQuestions)
	}
	var err error
	o.reader.Jobs.Wait(func() { reply, err = ask(o.reader.Context, o.in) })
	if !o.asked[key] {
		o.asked[key] = true
		o.reader.Count("", 0, answerSize+len(text))
		again := func(ctx context.Context, in Input) fingerprint { return digest(ask(ctx, in)) }
		o.answers = append(o.answers, answer{again, digest(reply, err)})
	}
	return reply, err
}

// inquireLive is inquire for an object or a list. The Cluster may keep that until the next pass, so it counts towards the render's size.
func (o *outside) inquireLive(
	question any, ask func(context.Context, Input) (map[string]any, error), matters func(map[string]any) any,
) (map[string]any, error) {
	known := len(o.asked)
	found, err := inquire(o, question, ask, matters)
	if err != nil || len(o.asked) == known {
		return found, err
	}
	text, _ := json.Marshal(found) // It came from JSON.
	o.liveBytes += len(text)
	if !o.reader.Count("", 0, len(text)) {
		return nil, tree.ErrStopped
	}
	return found, nil
}

func whole[T any](reply T) any { return reply }

// fetch is inquire for remote content, which may change with no commit.
func fetch[T any](o *outside, question any, ask func(context.Context, Input) (T, error), matters func(T) any) (reply T, err error) {
	o.usedRemote = true
	if o.in.Remote == nil {
		return reply, errNoRemote
	}
	return inquire(o, question, ask, matters)
}

func (o *outside) commit() string {
	o.usedCommit.Store(true)
	commit, _ := inquire(o, "commit", func(_ context.Context, in Input) (string, error) { return in.Commit, nil }, whole)
	return commit
}

func (o *outside) live(field api.LiveField) (map[string]any, error) {
	if err := o.home.checkLive(field); err != nil {
		return nil, err
	}
	path, _ := manifest.ParsePath(field.FieldPath) // The variable has checked it.
	return o.inquireLive(field, func(ctx context.Context, in Input) (map[string]any, error) { return in.Cluster.Live(ctx, field) },
		func(object map[string]any) any {
			value, _ := path.Get(object)
			return value
		})
}

// Lookup and Capabilities make outside a chart's cluster.
func (o *outside) Lookup(_ context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	o.usedLookup = true
	question := []string{"lookup", apiVersion, kind, namespace, name}
	return o.inquireLive(question, func(ctx context.Context, in Input) (map[string]any, error) {
		return in.Cluster.Lookup(ctx, apiVersion, kind, namespace, name)
	}, whole)
}

func (o *outside) Capabilities(context.Context) (string, []string, error) {
	type capabilities struct {
		Version string
		APIs    []string
	}
	known, err := inquire(o, "capabilities", func(ctx context.Context, in Input) (c capabilities, err error) {
		c.Version, c.APIs, err = in.Cluster.Capabilities(ctx)
		return c, err
	}, whole)
	return known.Version, known.APIs, err
}

func (o *outside) file(url string) ([]byte, error) {
	ask := func(ctx context.Context, in Input) ([]byte, error) { return in.Remote.File(ctx, url) }
	data, err := fetch(o, []string{"file", url}, ask, whole)
	// The Remote keeps each file until the pass ends.
	if err == nil && !o.reader.Count("", 0, len(data)) {
		return nil, tree.ErrStopped
	}
	return data, err
}

// identified is remote content and the commit or digest that stands for it.
type identified[T any] struct {
	content T
	id      string
}

func idOf[T any](reply identified[T]) any { return reply.id }

func (o *outside) repository(url, ref string) (Files, error) {
	reply, err := fetch(o, []string{"repository", url, ref}, func(ctx context.Context, in Input) (r identified[Files], err error) {
		r.content, r.id, err = in.Remote.Repository(ctx, url, ref)
		return r, err
	}, idOf)
	return reply.content, err
}

// chartRepository fetches the Git repository of a chart.
func (o *outside) chartRepository(url, ref, secretRef string) (tree.Files, string, error) {
	if err := o.home.checkCredentials(secretRef); err != nil {
		return nil, "", err
	}
	ask := func(ctx context.Context, in Input) (r identified[Files], err error) {
		switch private, takesCredentials := in.Remote.(PrivateRemote); {
		case secretRef == "":
			r.content, r.id, err = in.Remote.Repository(ctx, url, ref)
		case takesCredentials:
			r.content, r.id, err = private.PrivateRepository(ctx, url, ref, secretRef)
		default:
			err = errors.New("helm.git.secretRef cannot be used here")
		}
		return r, err
	}
	reply, err := fetch(o, []string{"chart repository", url, ref, secretRef}, ask, idOf)
	return reply.content, reply.id, err
}

func (o *outside) chart(request helm.ChartRequest) ([]byte, string, error) {
	for _, ref := range []string{request.SecretRef, request.SignersRef} {
		if err := o.home.checkCredentials(ref); err != nil {
			return nil, "", err
		}
	}
	if strings.HasPrefix(request.Version, "sha256:") {
		request.Digest = cmp.Or(request.Digest, request.Version)
	}
	reply, err := fetch(o, request, func(ctx context.Context, in Input) (r identified[[]byte], err error) {
		r.content, r.id, err = in.Remote.Chart(ctx, ChartRequest(request))
		return r, err
	}, idOf)
	return reply.content, reply.id, err
}
