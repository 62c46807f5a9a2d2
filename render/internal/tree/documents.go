package tree

import (
	"iter"
	"strconv"
	"strings"

	"moor.dev/moor/manifest"
	"moor.dev/moor/render/internal/document"
	"moor.dev/moor/render/internal/variable"
)

// Document is a document with its variables substituted, or an item of one that is a List.
type Document struct {
	Node   *document.Node
	Origin manifest.Origin
	Made   variable.Substitution
}

// Documents yields the documents of a file, and reports what is wrong with it. With no scope, nothing
// is substituted.
func (r *Reader) Documents(file File, scope *variable.Scope) iter.Seq[Document] {
	return func(yield func(Document) bool) {
		// Decrypting moves lines, and people look at the file as it is stored.
		stored, _ := document.Parse(file.Name, file.Ciphertext)
		for node, err := range document.All(file.Name, file.Data) {
			if r.Report(err) {
				return
			}
			if len(stored) > 0 {
				node.Line, stored = stored[0].Line, stored[1:]
			}
			if file.Encrypted() && r.KeepEncrypted {
				standIn(file.Name, node)
			}
			for _, item := range document.Unlist(node) {
				var made variable.Substitution
				if scope != nil {
					made = scope.Substitute(file.Name, item)
				}
				origin := document.Origin(file.Name, item)
				origin.Sensitive = file.Encrypted() || made.Secret
				if !r.Count(file.Name, 0, Size(item)) || !yield(Document{item, origin, made}) {
					return
				}
			}
		}
	}
}

// Size is about the length of a document as JSON.
func Size(node *document.Node) int {
	size := len(node.Value) + 4
	for _, child := range node.Content {
		size += Size(child)
	}
	return size
}

// standIn makes an object of a document that stays encrypted, even where its identity is ciphertext.
func standIn(file string, node *document.Node) {
	document.Delete(node, "sops")
	if strings.HasPrefix(document.TextAt(node, "kind"), "ENC[") {
		document.SetText(node, "moor.dev/v1", "apiVersion")
		document.SetText(node, "EncryptedDocument", "kind")
		document.Delete(node, "metadata")
		document.SetText(node, file+":"+strconv.Itoa(node.Line), "metadata", "name")
	}
}
