package chartrepo

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// An index up to this size is parsed whole. A larger one, which a program wrote, would take twenty
	// times its size in memory, so it is read as a stream.
	smallIndex = 256 << 10
	maxEntry   = 4 << 20
	maxEntries = 100_000
)

// The parsers' own errors quote the text, which may be a page that echoes a credential.
var errNotIndex = errors.New("it is not a chart index: check the repository's address")

// entry is one version of a chart in an index.
type entry struct {
	Version string
	Digest  string
	URLs    []string
	Removed bool
}

func (e entry) digest() string {
	if e.Digest == "" {
		return ""
	}
	return "sha256:" + strings.ToLower(strings.TrimPrefix(e.Digest, "sha256:"))
}

// entriesOf reads the versions of one chart from an index.
func entriesOf(index io.Reader, name string) ([]entry, error) {
	buffered := bufio.NewReaderSize(transform.NewReader(index, unicode.BOMOverride(transform.Nop)), smallIndex)
	head, err := buffered.Peek(smallIndex)
	switch {
	case err != nil && err != io.EOF:
		return nil, err
	case bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")):
		return streamJSON(json.NewDecoder(buffered), name)
	case err == nil:
		return streamYAML(buffered, name)
	}
	var whole struct{ Entries map[string][]entry }
	if yaml.Unmarshal(head, &whole) != nil || whole.Entries == nil {
		return nil, errNotIndex
	}
	return whole.Entries[name], nil
}

func streamJSON(decoder *json.Decoder, name string) ([]entry, error) {
	for _, key := range []string{"entries", name} {
		if found, err := seekMember(decoder, key); err != nil || !found && key == name {
			return nil, err
		} else if !found {
			return nil, errNotIndex
		}
	}
	var entries []entry
	err := decoder.Decode(&entries)
	return entries, err
}

// seekMember enters an object and stops before the value of key.
func seekMember(decoder *json.Decoder, key string) (bool, error) {
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return false, err
	}
	for decoder.More() {
		if token, err := decoder.Token(); err != nil || token == key {
			return err == nil, err
		}
		if err := decoder.Decode(&json.RawMessage{}); err != nil {
			return false, err
		}
	}
	_, err := decoder.Token()
	return false, err
}

// streamYAML follows the indentation down to `entries`, then to name, and parses one item at a time.
func streamYAML(index io.Reader, name string) ([]entry, error) {
	lines := bufio.NewScanner(index)
	lines.Buffer(nil, maxEntry)
	var list itemList
	inEntries, inChart, nameIndent := false, false, 0
	for lines.Scan() {
		line := lines.Bytes()
		text := bytes.TrimLeft(line, " ")
		indent := len(line) - len(text)
		if len(text) == 0 || text[0] == '#' && indent <= nameIndent {
			continue
		}
		if inEntries && nameIndent == 0 && text[0] != '#' {
			nameIndent = indent
		}
		isOuterKey := indent == 0 || indent == nameIndent && text[0] != '-'
		switch {
		case !inEntries:
			inEntries = indent == 0 && opens(text, "entries")
		case indent == 0 || inChart && isOuterKey:
			return list.finish()
		case isOuterKey:
			inChart = opens(text, name)
		case inChart:
			if err := list.add(line, indent, text[0] == '-'); err != nil {
				return nil, err
			}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	if !inEntries {
		return nil, errNotIndex
	}
	return list.finish()
}

func opens(line []byte, key string) bool {
	written, _, isKey := bytes.Cut(line, []byte(":"))
	return isKey && string(bytes.Trim(written, `"'`)) == key
}

// itemList gathers the lines of a YAML list.
type itemList struct {
	entries []entry
	item    []byte
	indent  int
}

func (l *itemList) add(line []byte, indent int, isDash bool) error {
	if isDash && (l.indent == 0 || indent == l.indent) {
		l.indent = indent
		if _, err := l.finish(); err != nil {
			return err
		}
	}
	if l.item = append(append(l.item, line...), '\n'); len(l.item) > maxEntry || len(l.entries) > maxEntries {
		return fmt.Errorf("the chart is past the limits of %d versions and %d MiB for each", maxEntries, maxEntry>>20)
	}
	return nil
}

func (l *itemList) finish() ([]entry, error) {
	var parsed []entry
	if yaml.Unmarshal(l.item, &parsed) != nil {
		return nil, errNotIndex
	}
	l.entries, l.item = append(l.entries, parsed...), l.item[:0]
	return l.entries, nil
}
