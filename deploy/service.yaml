# For /hook and /metrics.
apiVersion: v1
kind: Service
metadata:
  name: moor
  namespace: moor-system
  labels:
    app.kubernetes.io/name: moor
spec:
  selector:
    app.kubernetes.io/name: moor
  ports:
    - name: http
      port: 80
      targetPort: http
