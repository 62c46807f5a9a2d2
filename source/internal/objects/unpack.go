package objects

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// maxObjects bounds the index that one pack may add to memory.
const maxObjects = 2_000_000

// Unpack adds the objects of a pack as it streams in, up to limit bytes of
// them. The pack may be thin: its deltas may build on what is already stored.
func (s *Store) Unpack(ctx context.Context, pack io.Reader, limit int64) error {
	u := unpacker{store: s, limit: limit, byOffset: map[int64]extent{}, deltas: bufio.NewReader(nil), buffer: make([]byte, 32<<10)}
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	if count > maxObjects {
		return fmt.Errorf("the download has %d objects, and the limit is %d", count, maxObjects)
	}
	for range count {
		if err := errors.Join(ctx.Err(), u.next(scanner)); err != nil {
			return err
		}
	}
	if _, err := scanner.Checksum(); err != nil {
		return err
	}
	return u.finish(ctx)
}

type unpacker struct {
	store       *Store
	limit, used int64
	byOffset    map[int64]extent // by offset in the pack
	waiting     []delta          // those that came before their base
	deltas      *bufio.Reader
	buffer      []byte
}

type delta struct {
	header       *packfile.ObjectHeader
	instructions extent
}

func (u *unpacker) spend(size int64) error {
	if size < 0 || size > u.limit-u.used {
		return fmt.Errorf("the download unpacks to more than the limit of %d MiB", u.limit>>20)
	}
	u.used += size
	return nil
}

func (u *unpacker) next(scanner *packfile.Scanner) error {
	header, err := scanner.NextObjectHeader()
	if err != nil {
		return err
	}
	if err := u.spend(header.Length); err != nil {
		return err
	}
	inflate := func(w io.Writer) error {
		_, _, err := scanner.NextObject(w)
		return err
	}
	if !header.Type.IsDelta() {
		u.byOffset[header.Offset], err = u.store.add(header.Type, header.Length, inflate)
		return err
	}
	// Instructions go to disk too, so that memory does not follow the size of any object.
	instructions, err := u.store.stage(header.Type, header.Length, inflate)
	if err != nil {
		return err
	}
	u.store.end += instructions.size
	return u.resolve(delta{header, instructions})
}

// resolve stores the object that a delta describes, or lets it wait for its base.
func (u *unpacker) resolve(d delta) error {
	base, ok := u.byOffset[d.header.OffsetReference]
	if d.header.Type == plumbing.REFDeltaObject {
		base, ok = u.store.find(d.header.Reference)
	}
	if !ok {
		u.waiting = append(u.waiting, d)
		return nil
	}
	u.deltas.Reset(u.store.section(d.instructions))
	size, err := deltaSize(u.deltas, base.size)
	if err != nil {
		return err
	}
	if err := u.spend(size); err != nil {
		return err
	}
	u.byOffset[d.header.Offset], err = u.store.add(base.kind, size, func(w io.Writer) error {
		return applyDelta(w, u.store.section(base), u.deltas, size, u.buffer)
	})
	return err
}

func (u *unpacker) finish(ctx context.Context) error {
	for len(u.waiting) > 0 {
		round := u.waiting
		u.waiting = nil
		for _, d := range round {
			if err := errors.Join(ctx.Err(), u.resolve(d)); err != nil {
				return err
			}
		}
		if len(u.waiting) == len(round) {
			return fmt.Errorf("%w: the base of a delta is missing", ErrIncomplete)
		}
	}
	return nil
}
