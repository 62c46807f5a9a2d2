apiVersion: v1
kind: ServiceAccount
metadata:
  name: moor
  namespace: moor-system
  labels:
    app.kubernetes.io/name: moor
---
# Git may declare any kind, RBAC included, and tenants' Syncs impersonate their service accounts.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moor
  labels:
    app.kubernetes.io/name: moor
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: ["*"]
  - nonResourceURLs: ["*"]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moor
  labels:
    app.kubernetes.io/name: moor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moor
subjects:
  - kind: ServiceAccount
    name: moor
    namespace: moor-system
