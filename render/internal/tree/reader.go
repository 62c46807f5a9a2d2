// Package tree reads repositories for one render: files within their limits and decrypted, and each
// directory's moor.yaml and scope. It records what it read, so that a later commit can be checked
// against that without being rendered.
package tree

import (
	"bytes"
	"context"
	"fmt"
	"regexp"

	"moor.dev/moor/api"
	"moor.dev/moor/render/internal/document"
	"moor.dev/moor/render/internal/sops"
	"moor.dev/moor/render/internal/variable"
)

// Limits on one render.
const (
	maxObjects = 50_000
	maxBytes   = 256 << 20
)

// Reader is what the trees of one render share. Problems gather in it, so that the render can go on
// and report them all.
type Reader struct {
	Context   context.Context
	Variables *variable.Table
	// Outermost is the scope around every repository's root.
	Outermost     *variable.Scope
	Keys          map[string][]byte
	KeepEncrypted bool

	Problems, Warnings api.Problems
	Secrets            []string
	objects, bytes     int
}

// File is a file's content, decrypted.
type File struct {
	// Name is the file's name for people.
	Name string
	Data []byte
	// Ciphertext is the file as it is stored, if it is encrypted.
	Ciphertext []byte
}

// Encrypted reports whether the file is stored encrypted.
func (f File) Encrypted() bool { return f.Ciphertext != nil }

// Report keeps the problems of err, and reports whether there are any.
func (r *Reader) Report(err error) bool {
	r.Problems = append(r.Problems, api.ProblemsOf(err)...)
	return err != nil
}

// Fail keeps a problem.
func (r *Reader) Fail(file string, line int, format string, args ...any) {
	r.Report(document.Problem(file, line, format, args...))
}

// Warn keeps a warning.
func (r *Reader) Warn(file string, line int, format string, args ...any) {
	r.Warnings = append(r.Warnings, api.Problem{File: file, Line: line, Message: fmt.Sprintf(format, args...)})
}

// Failed reports whether the render is certain to fail.
func (r *Reader) Failed() bool { return len(r.Problems) > 0 || r.Variables.Failed() || r.Stopped() }

// Stopped reports whether the render is past its time or a limit, and must do no more.
func (r *Reader) Stopped() bool {
	return r.Context.Err() != nil || r.objects > maxObjects || r.bytes > maxBytes
}

// Count adds to the render's size, and reports whether it may go on.
func (r *Reader) Count(file string, objects, size int) bool {
	if r.Stopped() {
		return false
	}
	if r.objects, r.bytes = r.objects+objects, r.bytes+size; r.objects > maxObjects || r.bytes > maxBytes {
		r.Fail(file, 0, "the render is past the limit of %d objects or %d MiB: split it among several Syncs", maxObjects, maxBytes>>20)
	}
	return !r.Stopped()
}

var encryptedValue = regexp.MustCompile(`ENC\[AES256_GCM,data:[^,\s]*,iv:`)

// Open checks and decrypts the content of a file.
func (r *Reader) Open(name string, data []byte) (File, error) {
	file := File{Name: name, Data: data}
	if err := document.CheckSize(name, int64(len(data))); err != nil {
		return file, err
	}
	text := document.Text(data)
	if err := RefusePointer(name, text); err != nil {
		return file, err
	}
	if sops.Encrypted(name, text) {
		if file.Ciphertext = text; r.KeepEncrypted {
			return file, nil
		}
		plain, secrets, err := sops.Decrypt(name, text, r.Keys)
		if err != nil {
			return file, Placed(name, 1, err)
		}
		file.Data, text, r.Secrets = plain, plain, append(r.Secrets, secrets...)
	}
	if at := encryptedValue.FindIndex(text); at != nil {
		if r.KeepEncrypted {
			file.Ciphertext = text
			return file, nil
		}
		return file, document.Problem(name, 1+bytes.Count(text[:at[0]], []byte("\n")),
			"this value is still encrypted, and the file has no sops metadata for it: encrypt the whole file with sops, once")
	}
	return file, nil
}

// RefusePointer returns an error for what Git LFS stores in place of a file.
func RefusePointer(name string, data []byte) error {
	if bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/")) {
		return document.Problem(name, 1, "this is a Git LFS pointer, and moor does not fetch from LFS: commit the file itself")
	}
	return nil
}

// Placed gives a place to the problems of err that have none.
func Placed(file string, line int, err error) error {
	if err == nil {
		return nil
	}
	var placed api.Problems
	for _, problem := range api.ProblemsOf(err) {
		if problem.File == "" {
			problem.File, problem.Line = file, line
		}
		placed = append(placed, problem)
	}
	return placed
}
