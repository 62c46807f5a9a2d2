package redact

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Logger returns a logger whose messages and fields all pass through Text. Fields that log already
// carries are out of its reach.
func (r *Redactor) Logger(log *zap.Logger) *zap.Logger {
	return log.WithOptions(zap.WrapCore(func(next zapcore.Core) zapcore.Core { return &core{Core: next, redactor: r} }))
}

type core struct {
	zapcore.Core
	redactor *Redactor
	// context is redacted with each entry, since a value may become known after With.
	context []zapcore.Field
}

func (c *core) With(fields []zapcore.Field) zapcore.Core {
	return &core{c.Core, c.redactor, slices.Concat(c.context, fields)}
}

func (c *core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c *core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	entry.Message = c.redactor.Text(entry.Message)
	// Checking again leaves sampling, and the levels of a tee, to the core beneath.
	if checked := c.Core.Check(entry, nil); checked != nil {
		var clean []zapcore.Field
		for _, field := range slices.Concat(c.context, fields) {
			clean = append(clean, c.redactor.field(field)...)
		}
		checked.Write(clean...)
	}
	return nil
}

// field returns the clean form of one field. That may be several, as for an error with its causes.
func (r *Redactor) field(field zapcore.Field) []zapcore.Field {
	switch field.Type {
	case zapcore.BoolType, zapcore.DurationType, zapcore.TimeType, zapcore.TimeFullType, zapcore.NamespaceType:
		return []zapcore.Field{field}
	case zapcore.StringType:
		return []zapcore.Field{zap.String(field.Key, r.Text(field.String))}
	}
	encoder := zapcore.NewMapObjectEncoder()
	field.AddTo(encoder)
	var clean []zapcore.Field
	for _, key := range slices.Sorted(maps.Keys(encoder.Fields)) {
		clean = append(clean, zap.Any(key, r.value(asJSON(encoder.Fields[key]))))
	}
	return clean
}

// asJSON reduces any value to maps, lists, strings, numbers and booleans.
func asJSON(value any) (reduced any) {
	encoded, err := json.Marshal(value)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.UseNumber()
		err = decoder.Decode(&reduced)
	}
	if err != nil {
		return err.Error()
	}
	return reduced
}

func (r *Redactor) value(value any) any {
	switch value := value.(type) {
	case string:
		return r.Text(value)
	case json.Number:
		if r.Text(value.String()) != value.String() {
			return hidden
		}
		if whole, err := value.Int64(); err == nil {
			return whole
		}
		number, _ := value.Float64() // it was marshalled from a number
		return number
	case []any:
		for i, item := range value {
			value[i] = r.value(item)
		}
	case map[string]any:
		clean := make(map[string]any, len(value))
		for key, item := range value {
			clean[r.Text(key)] = r.value(item)
		}
		return clean
	}
	return value
}
