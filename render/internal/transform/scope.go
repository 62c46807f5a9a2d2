package transform

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"moor.dev/moor/manifest"
)

// clusterScoped lists, by group, the kinds of Kubernetes itself that have no namespace.
var clusterScoped = map[string][]string{
	"": {"ComponentStatus", "Namespace", "Node", "PersistentVolume"},
	"admissionregistration.k8s.io": {"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration"},
	"apiextensions.k8s.io":         {"CustomResourceDefinition"},
	"apiregistration.k8s.io":       {"APIService"},
	"certificates.k8s.io":          {"CertificateSigningRequest", "ClusterTrustBundle"},
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"internal.apiserver.k8s.io":    {"StorageVersion"},
	"networking.k8s.io":            {"IPAddress", "IngressClass", "ServiceCIDR"},
	"node.k8s.io":                  {"RuntimeClass"},
	"policy":                       {"PodSecurityPolicy"},
	"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding"},
	"resource.k8s.io":              {"DeviceClass", "DeviceTaintRule", "ResourcePoolStatusRequest", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storage.k8s.io":               {"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
	"storagemigration.k8s.io":      {"StorageVersionMigration"},
}

// namespaced picks the objects that neither the table nor a CRD in m shows to be cluster-scoped.
// A CRD is large, so it is decoded only when an object of its group is asked about.
func namespaced(m manifest.Manifest) manifest.Predicate {
	unread := map[string][]manifest.Object{}
	for o := range m.All() {
		if id := o.ID(); id.Kind == "CustomResourceDefinition" && id.Group == "apiextensions.k8s.io" {
			group := schema.ParseGroupResource(id.Name).Group
			unread[group] = append(unread[group], o)
		}
	}
	custom := map[schema.GroupKind]bool{}
	return func(o manifest.Object) bool {
		id := o.ID()
		for _, crd := range unread[id.Group] {
			fields := crd.Fields()
			kind, _, _ := unstructured.NestedString(fields, "spec", "names", "kind")
			scope, _, _ := unstructured.NestedString(fields, "spec", "scope")
			custom[schema.GroupKind{Group: id.Group, Kind: kind}] = scope == "Cluster"
		}
		delete(unread, id.Group)
		return !slices.Contains(clusterScoped[id.Group], id.Kind) && !custom[schema.GroupKind{Group: id.Group, Kind: id.Kind}]
	}
}
