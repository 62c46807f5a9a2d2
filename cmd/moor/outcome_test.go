package main

import (
	"strings"
	"testing"

	"moor.dev/moor/inventory"
	"moor.dev/moor/manifest"
)

func TestApplyCountsItsProgressOnlyOnATerminal(t *testing.T) {
	for width, want := range map[int]string{
		0:  "created Namespace shop\ndeleted Namespace old\n",
		80: "created Namespace shop\n1/2 Namespace shop\r\x1b[Kdeleted Namespace old\n2/2 Namespace old",
	} {
		var text strings.Builder
		show := showProgress(&screen{w: &text, width: width})
		show(inventory.Event{Object: manifest.ID{Kind: "Namespace", Name: "shop"}, Action: inventory.Create, Done: 1, Total: 2})
		show(inventory.Event{Object: manifest.ID{Kind: "Namespace", Name: "old"}, Action: inventory.Delete, Done: 2, Total: 2})
		if text.String() != want {
			t.Errorf("width %d: got %q, want %q", width, text.String(), want)
		}
	}
}
