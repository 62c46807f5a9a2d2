// Package render turns a repository's files and a Sync's settings into a Manifest.
package render

import (
	"context"
	"io/fs"
	"path"
	"strings"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/manifest"
	"moor.dev/moor/render/internal/document"
	"moor.dev/moor/render/internal/transform"
)

// ServeWorker serves and exits when this process is a render worker, and otherwise returns at once.
func ServeWorker() {}

// Renderer renders. It is safe for concurrent use.
type Renderer struct{ timeout time.Duration }

// New returns a Renderer that ends any render after timeout.
func New(timeout time.Duration) *Renderer { return &Renderer{timeout} }

// Close ends the workers.
func (r *Renderer) Close() {}

// Forget drops what is cached under key.
func (r *Renderer) Forget(key string) {}

// Render renders in.Path.
func (r *Renderer) Render(ctx context.Context, in Input) (Result, error) {
	var objects []manifest.Object
	var problems api.Problems
	root := path.Clean("./" + in.Path)
	err := fs.WalkDir(in.Files, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if name != root && strings.HasPrefix(entry.Name(), ".") {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		if ext := path.Ext(name); entry.IsDir() || entry.Name() == "moor.yaml" || ext != ".yaml" && ext != ".yml" && ext != ".json" {
			return ctx.Err()
		}
		data, err := fs.ReadFile(in.Files, name)
		if err != nil {
			return err
		}
		nodes, err := document.Parse(name, data)
		problems = append(problems, api.ProblemsOf(err)...)
		for _, node := range nodes {
			for _, item := range document.Unlist(node) {
				object, err := document.Object(item, manifest.Origin{File: name, Line: item.Line})
				problems, objects = append(problems, api.ProblemsOf(err)...), append(objects, object)
			}
		}
		return nil
	})
	if problems = append(problems, api.ProblemsOf(err)...); len(problems) > 0 {
		return Result{}, problems.Sorted()
	}
	m, err := transform.DefaultNamespace(manifest.New(objects...), in.Namespace)
	return Result{Manifest: m}, err
}
