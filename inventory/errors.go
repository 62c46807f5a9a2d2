package inventory

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/inventory/internal/kinds"
	"moor.dev/moor/inventory/internal/plan"
	"moor.dev/moor/manifest"
)

// refusal is moor's own reason not to write an object.
type refusal string

func (r refusal) Error() string { return string(r) }

func isOurRefusal(err error) bool {
	_, is := errors.AsType[refusal](err)
	return is
}

// The server words these in no other way than by their text.
var (
	immutableWording = regexp.MustCompile(`(?i)immutable|cannot change|may not change|may not be changed|cannot be changed|updates to .* are forbidden|oldSelf`)
	unknownField     = regexp.MustCompile(`(?s)failed to create typed patch object \([^)]*\): (.*)`)
	byAdmission      = regexp.MustCompile(`admission webhook|ValidatingAdmissionPolicy`)
	tooLarge         = regexp.MustCompile(`request is too large|larger than max`)
	staleVersion     = regexp.MustCompile(`invalid group/version|field not declared in schema`)
	// A value in a message about a Secret, which the redactor may not know in this form.
	printedValue = regexp.MustCompile(`(?s)(, got |Invalid value: ).*`)
)

// isRefusal reports whether the server looked at an object and turned it down, so that nothing was written.
func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		err != nil && (unknownField.MatchString(err.Error()) || tooLarge.MatchString(err.Error()) || deadWebhook(err) != "")
}

// isUnavailable reports whether the API of one group is down, while the server itself answers.
func isUnavailable(err error) bool { return apierrors.IsServiceUnavailable(err) }

// hasStaleVersion reports whether an apply failed on an entry of managedFields at an old apiVersion.
func hasStaleVersion(err error) bool {
	return err != nil && !unknownField.MatchString(err.Error()) && staleVersion.MatchString(err.Error())
}

func causesOf(err error) []metav1.StatusCause {
	if status, is := errors.AsType[*apierrors.StatusError](err); is && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}

// immutableFields returns the fields that an update was refused for changing. A typo gives the same
// status, so only a valid dry run of the replacement shows that nothing else is wrong.
func immutableFields(err error) (names []string) {
	for _, cause := range causesOf(err) {
		if cause.Type != metav1.CauseTypeFieldValueInvalid && cause.Type != metav1.CauseTypeForbidden {
			continue
		}
		// The value that the message quotes is the user's text, and may say anything.
		reason := cause.Message
		if i := max(strings.LastIndex(reason, `": `), strings.LastIndex(reason, "}: ")); i >= 0 && strings.HasPrefix(reason, "Invalid value") {
			reason = reason[i:]
		}
		if immutableWording.MatchString(reason) {
			names = append(names, cause.Field)
		}
	}
	return slices.Compact(names)
}

// needsRecreation reports whether an update was refused for what it changes. A CRD words its
// transition rules as it likes; an admission policy or webhook means to forbid the change.
func needsRecreation(id manifest.ID, err error) bool {
	return len(immutableFields(err)) > 0 || kinds.IsCustom(id.Group) && len(causesOf(err)) > 0 && !byAdmission.MatchString(err.Error())
}

// clashingLists returns the lists in which an apply would leave two items of one name, as when
// someone has changed the key of an item that Git declares.
func clashingLists(err error) (lists []manifest.Path) {
	for _, cause := range causesOf(err) {
		if end := strings.LastIndex(cause.Field, "["); cause.Type == metav1.CauseTypeFieldValueDuplicate && end > 0 {
			if list, err := manifest.ParsePath(cause.Field[:end]); err == nil {
				lists = append(lists, list)
			}
		}
	}
	return lists
}

// isOwnAllocation reports whether a create was refused only for a port or address that the object it replaces still has.
func isOwnAllocation(err error) bool {
	causes := causesOf(err)
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return !strings.Contains(c.Message, "already allocated") })
}

// explain words an object's failure for a person.
func explain(t *plan.Target, err error) string {
	if names := immutableFields(err); len(names) > 0 && len(names) == len(causesOf(err)) {
		advice := "moor.dev/deploy-method: recreate"
		if kinds.Of(t.ID).RunsOnce {
			advice = "moor.dev/lifecycle: immutable"
		}
		return fmt.Sprintf("%s cannot be changed (it is immutable). Restore it, or annotate the object %s", strings.Join(names, " and "), advice)
	}
	message := err.Error()
	if match := unknownField.FindStringSubmatch(message); match != nil {
		message = strings.ReplaceAll(strings.TrimPrefix(match[1], "errors:\n"), "field not declared in schema", "there is no such field; check its spelling and indentation")
	}
	if t.Object.Origin().Sensitive {
		message = printedValue.ReplaceAllString(message, "${1}(redacted)")
	}
	return strings.TrimSpace(message)
}
