apiVersion: v1
kind: Namespace
metadata:
  name: moor-system
  labels:
    app.kubernetes.io/name: moor
    # Warn, not enforce: other workloads may live here, and installing moor must not stop their Pods.
    pod-security.kubernetes.io/warn: restricted
