package announce

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/cluster"
	"moor.dev/moor/sync/internal/notify"
)

// namespaceReceivers returns the receivers that are set for all Syncs of a namespace, and why some cannot be used.
// They are read as the daemon: the label is the consent of whoever wrote the Secret, and no Sync sees its content.
func namespaceReceivers(ctx context.Context, daemon *cluster.Reader, namespace string) (found []notify.Receiver, warnings api.Problems) {
	secrets, err := daemon.RareSecrets(ctx, namespace, api.ReceiverLabel)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, api.Problems{{Message: fmt.Sprintf("the receivers of namespace %s are not notified: %v", namespace, err)}}
	}
	for _, secret := range secrets {
		data, err := cluster.SecretData(secret)
		receiver := notify.Receiver{Type: secret.GetLabels()[api.ReceiverLabel], Secret: data}
		if err == nil {
			err = notify.Check(receiver)
		}
		if err != nil {
			message := fmt.Sprintf("the receiver in Secret %s is not notified: %v", secret.GetName(), err)
			warnings = append(warnings, api.Problem{Message: message})
			continue
		}
		found = append(found, receiver)
	}
	return found, warnings
}
