package api

import (
	"bytes"
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Selector is a label selector in kubectl's syntax. People also write one as a map of labels or with
// matchLabels and matchExpressions, so it is read from those too.
type Selector string

// UnmarshalJSON reads any of the three forms.
func (s *Selector) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*s = Selector(text)
		_, err := labels.Parse(text)
		return err
	}
	var structured metav1.LabelSelector
	if json.Unmarshal(data, &structured.MatchLabels) != nil {
		structured = metav1.LabelSelector{}
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		if decoder.Decode(&structured) != nil {
			return errors.New(`a selector is text such as "app=web", a map of labels, or matchLabels and matchExpressions`)
		}
	}
	selector, err := metav1.LabelSelectorAsSelector(&structured)
	if err != nil {
		return err
	}
	*s = Selector(selector.String())
	return nil
}
