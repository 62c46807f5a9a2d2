package helm

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"time"
)

// record replays the results of random and time functions. An entry's key is a hash of the release,
// template, function, arguments and call number; its value is the result as JSON.
type record struct {
	stored map[string]string
	// made holds the entries that are new in this Render, which may take several rounds.
	made map[string]string

	// claimed is the key of this release's claim, and number is its value.
	claimed, number string

	release, template string
	calls             map[string]int
	used              map[string]bool
	// fresh lists the results that were made in this round.
	fresh []generated
	// byPrivateKey finds the entry of a certificate that this round has seen.
	byPrivateKey map[string]string
	unusable     []string
}

// generated is a result that no earlier render has seen.
type generated struct {
	key   string
	value reflect.Value
	// family is the key of the authority that signed a certificate, and otherwise key itself.
	family string
}

func newRecord(stored map[string]string) *record {
	r := &record{stored: map[string]string{}, made: map[string]string{}}
	maps.Copy(r.stored, stored)
	return r
}

func (r *record) begin(release string) {
	r.release, r.template, r.fresh = release, "", nil
	r.calls, r.used, r.byPrivateKey = map[string]int{}, map[string]bool{}, map[string]string{}
}

// kept returns the stored entries and those that the last round used.
func (r *record) kept() map[string]string {
	entries := maps.Clone(r.stored)
	if len(r.used) > 0 {
		entries[r.claimed] = r.number
	}
	for key, value := range r.made {
		if r.used[key] {
			entries[key] = value
		}
	}
	return entries
}

// call runs inside a template, where a panic is the way for any function to fail.
func (r *record) call(name string, function reflect.Value, args []reflect.Value) []reflect.Value {
	key := r.nextKey(name, args)
	r.used[key] = true
	entry, isKnown := r.made[key]
	if !isKnown {
		entry, isKnown = r.stored[key]
	}
	signer := r.signer(args)
	if !isKnown {
		results := function.Call(args)
		if len(results) > 1 && !results[1].IsNil() {
			r.blame(signer, args)
			return results
		}
		entry = encode(results[0].Interface())
		r.made[key] = entry
	}
	// A new result is decoded too, so that the first render sees just what later ones will.
	value := reflect.New(function.Type().Out(0))
	if json.Unmarshal([]byte(entry), value.Interface()) != nil {
		panic(fmt.Errorf("entry %s of the record of generated values is damaged: remove it to have a new value made", key))
	}
	if _, privateKey, is := certificate(value.Elem()); is {
		r.byPrivateKey[privateKey] = key
	}
	if !isKnown {
		r.fresh = append(r.fresh, generated{key: key, value: value.Elem(), family: cmp.Or(signer, key)})
	}
	results := []reflect.Value{value.Elem()}
	if function.Type().NumOut() > 1 {
		results = append(results, reflect.Zero(function.Type().Out(1)))
	}
	return results
}

// nextKey knows an authority by its private key alone, which stays when a live certificate is taken over.
func (r *record) nextKey(name string, args []reflect.Value) string {
	identity := []any{r.release, r.template, name}
	for _, arg := range args {
		if _, privateKey, is := certificate(arg); is {
			identity = append(identity, privateKey)
		} else {
			identity = append(identity, arg.Interface())
		}
	}
	call := encode(identity)
	r.calls[call]++
	sum := sha256.Sum256([]byte(call + strconv.Itoa(r.calls[call])))
	return hex.EncodeToString(sum[:16])
}

// signer returns the key of the recorded authority among args, or "".
func (r *record) signer(args []reflect.Value) string {
	for _, arg := range args {
		if _, privateKey, is := certificate(arg); is {
			return r.byPrivateKey[privateKey]
		}
	}
	return ""
}

// blame notes an authority that was taken over without its private key, and so can sign nothing new.
func (r *record) blame(signer string, args []reflect.Value) {
	for _, arg := range args {
		if cert, privateKey, is := certificate(arg); is && signer != "" {
			if _, err := tls.X509KeyPair([]byte(cert), []byte(privateKey)); err != nil {
				r.unusable = append(r.unusable, signer)
			}
		}
	}
}

// dropUnusable forgets the authorities that were blamed, so that another round makes them anew.
func (r *record) dropUnusable() (dropped bool) {
	for _, key := range r.unusable {
		delete(r.stored, key)
		delete(r.made, key)
	}
	dropped, r.unusable = len(r.unusable) > 0, nil
	return dropped
}

func encode(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("the call cannot be recorded: %w", err))
	}
	return string(encoded)
}

// certificate takes apart sprig's type of that name.
func certificate(value reflect.Value) (cert, privateKey string, is bool) {
	if value.Kind() != reflect.Struct || value.Type() == reflect.TypeFor[time.Time]() {
		return "", "", false
	}
	return value.FieldByName("Cert").String(), value.FieldByName("Key").String(), true
}

// texts returns the strings that make up a result.
func texts(value reflect.Value) []string {
	if cert, privateKey, is := certificate(value); is {
		return []string{cert, privateKey}
	}
	if value.Kind() == reflect.String {
		return []string{value.String()}
	}
	return nil
}
