package render

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"time"

	"moor.dev/moor/manifest"
	"moor.dev/moor/render/internal/document"
	"moor.dev/moor/render/internal/kustomize"
	"moor.dev/moor/render/internal/release"
	"moor.dev/moor/render/internal/tree"
	"moor.dev/moor/render/internal/variable"
	"moor.dev/moor/render/internal/worker"
)

// slot is what is kept under one key. Nothing in it is changed once it is stored.
type slot struct {
	// last is the newest render that worked.
	last *cachedRender
	// files, builds, replies, worked and liveBytes are from the newest render, even if it failed.
	files   map[fileKey]*parsedFile
	builds  kustomize.Cache
	replies worker.Replies
	worked  time.Duration
	// liveBytes stands for the live objects that the Cluster may keep for the slot's next render.
	liveBytes int
	share     *share
}

// size estimates the slot's memory. An object of the result often shares its content with one of a file.
func (s slot) size() int {
	size := s.replies.Size() + s.builds.Size() + s.liveBytes
	counted := map[string]bool{}
	count := func(o manifest.Object) {
		if !counted[o.Digest()] {
			counted[o.Digest()] = true
			size += document.ObjectMemory(o)
		}
	}
	for _, file := range s.files {
		size += len(file.uses) * variable.UseSize
		for _, o := range file.objects {
			count(o)
		}
	}
	for _, o := range s.builds.Objects() {
		count(o)
	}
	if s.last == nil {
		return size
	}
	for o := range s.last.result.Manifest.All() {
		count(o)
	}
	for _, secret := range s.last.result.Secrets {
		size += len(secret)
	}
	return size + s.last.reads.Size() + len(s.last.answers)*answerSize
}

// fileKey names a file, and the items of forEach that it was read for.
type fileKey struct{ name, item string }

// parsedFile is the objects of a plain file, and what they were made of.
type parsedFile struct {
	digest  string
	uses    []variable.Use
	objects []manifest.Object
	size    int
}

// cachedRender is a result and everything that it depended on.
type cachedRender struct {
	result    Result
	settings  fingerprint
	pins      map[string]string
	generated map[string]string
	releases  release.Dependencies
	reads     tree.Reads
	answers   []answer
}

type fingerprint [sha256.Size]byte

// fingerprintOf takes anything that JSON can hold. What it cannot hold fails the render that is given it.
func fingerprintOf(values ...any) fingerprint {
	data, _ := json.Marshal(values)
	return sha256.Sum256(data)
}

func settingsOf(in Input) fingerprint {
	return fingerprintOf(in.Path, in.Namespace, in.SyncNamespace, in.Rendering, in.Build, in.Translation.parent(), in.Set, in.Keys,
		in.KeepEncrypted, in.TakeOver, in.Owner, in.ReadRecord == nil, in.Cluster == nil, in.Remote == nil, in.Clusters == nil,
		in.RestrictHome, in.SourceSecret, in.UserKeys)
}

func remember(in Input, result Result, r *run) *cachedRender {
	return &cachedRender{
		result: result, settings: settingsOf(in), generated: maps.Clone(in.Generated), reads: r.stored.Reads, answers: r.outside.answers,
		releases: r.charts.Releases.Dependencies(result.Record), pins: maps.Clone(in.Charts),
	}
}

// satisfiesPins is true for the pins that the render was given, and for pins to exactly the charts that it used.
func (m *cachedRender) satisfiesPins(pins map[string]string) bool {
	return maps.Equal(pins, m.pins) || maps.Equal(pins, m.result.Charts)
}

// reuse returns the remembered result, if rendering in would give it again.
func (m *cachedRender) reuse(ctx context.Context, in Input) (Result, bool) {
	if m == nil || m.settings != settingsOf(in) || !m.satisfiesPins(in.Charts) {
		return Result{}, false
	}
	if !m.reads.Hold(in.Files) || !m.hasSameRecord(ctx, in) {
		return Result{}, false
	}
	for _, before := range m.answers {
		if before.ask(ctx, in) != before.was {
			return Result{}, false
		}
	}
	result := m.result
	result.Cached = true
	return result, true
}
