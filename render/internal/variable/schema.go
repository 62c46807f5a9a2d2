package variable

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"moor.dev/moor/render/internal/document"
)

// schema is a variable's schema. A nil one, or one that could not be read, takes any value.
type schema struct {
	// written is canonical JSON, so equal schemas have equal text.
	written    string
	properties *apiextensions.JSONSchemaProps
	structure  *structural.Structural
}

var schemaTypes = []string{"string", "integer", "number", "boolean", "array", "object"}

func (t *Table) readSchema(file string, node *document.Node) *schema {
	if document.IsNull(node) {
		return nil
	}
	s, at := &schema{written: asText(document.Value(node))}, place{file, node.Line}
	var external apiextensionsv1.JSONSchemaProps
	if err := document.Decode(file, "schema", node, &external); err != nil {
		t.problems = append(t.problems, problemsAt(at, err)...)
		return s
	}
	if external.Type != "" && !slices.Contains(schemaTypes, external.Type) {
		t.fail(at, "schema.type %q is unknown: use %s", external.Type, strings.Join(schemaTypes, ", "))
		return s
	}
	s.properties = new(apiextensions.JSONSchemaProps)
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, s.properties, nil)
	if err == nil {
		s.structure, err = structural.NewStructural(s.properties)
	}
	if err != nil {
		t.fail(at, "the schema cannot be used: %v", err)
	}
	return s
}

func (s *schema) text() string {
	if s == nil {
		return ""
	}
	return s.written
}

func (s *schema) typeName() string {
	if s == nil || s.structure == nil {
		return ""
	}
	return s.structure.Type
}

// apply fills in the defaults inside a value and returns what is wrong with it, as the API server
// would for a custom resource. Its messages may quote the value, so a secret's are left out.
func (s *schema) apply(ctx context.Context, name string, value any, secret bool) string {
	if s == nil || s.structure == nil {
		return ""
	}
	defaulting.Default(value, s.structure)
	validator, _, err := validation.NewSchemaValidator(s.properties)
	if err != nil {
		return err.Error()
	}
	root := field.NewPath(name)
	faults := validation.ValidateCustomResource(root, value, validator)
	holder := &structural.Structural{Properties: map[string]structural.Structural{name: *s.structure}}
	faults = append(faults, listtype.ValidateListSetsAndMaps(nil, holder, map[string]any{name: value})...)
	if len(faults) == 0 {
		rules := cel.NewValidator(s.structure, false, celconfig.PerCallLimit)
		faults, _ = rules.Validate(ctx, root, s.structure, value, nil, celconfig.RuntimeCELCostBudget)
	}
	if secret && len(faults) > 0 {
		return "the value is secret, so the details are not shown"
	}
	var messages []string
	for _, fault := range faults {
		messages = append(messages, strings.NewReplacer(":  in body", ":", " in body", "").Replace(fault.Error()))
	}
	slices.Sort(messages)
	return strings.Join(messages, "; ")
}

// wantedType is the type of the definition's schema or else of what a --set overrides, where that is known.
func (t *Table) wantedType(d *definition) string {
	if want := d.schema.typeName(); want != "" {
		return want
	}
	var overridden []*source
	for _, v := range t.values[d.name] {
		if v.untyped == nil && (v.definitionFrom == "" || v.definitionFrom == d.from) {
			overridden = append(overridden, &v.source)
		}
	}
	for _, from := range append(overridden, d.own...) {
		if from.literal != nil {
			return typeOf(document.Value(from.literal))
		}
		if kind := document.TextAt(from.from, "live", "kind"); kind == "Secret" || kind == "ConfigMap" {
			return "string"
		}
	}
	return ""
}

// typed reads text as the wanted type. Text that is not of that type stays text, for validation to refuse.
func typed(text, want string) any {
	switch want {
	case "string":
		return text
	case "":
		// With nothing to go by, only what reads back as it was written: not 1.10, not 007.
		if number, err := strconv.ParseInt(text, 10, 64); err == nil && asText(number) == text {
			return number
		}
		if text == "true" || text == "false" {
			return text == "true"
		}
		return text
	}
	if nodes, err := document.Parse("", []byte(text)); err == nil && len(nodes) == 1 && !document.IsText(nodes[0]) {
		return document.Value(nodes[0])
	}
	return text
}

func typeOf(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case int64:
		return "integer"
	case float64:
		return "number"
	case bool:
		return "boolean"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return ""
}
