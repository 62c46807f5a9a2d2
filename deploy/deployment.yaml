apiVersion: apps/v1
kind: Deployment
metadata:
  name: moor
  namespace: moor-system
  labels:
    app.kubernetes.io/name: moor
spec:
  # The old pod stays until the new one is ready, so a bad upgrade leaves a daemon to undo it.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  minReadySeconds: 5
  selector:
    matchLabels:
      app.kubernetes.io/name: moor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: moor
    spec:
      serviceAccountName: moor
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: moor
          image: moor.dev/moor:dev
          args:
            - run
            - --listen=:8080
            - --hook-secret-file=/etc/moor/hook/secret
          env:
            - name: TMPDIR
              value: /tmp
            - name: HOME
              value: /tmp
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            - name: hook
              mountPath: /etc/moor/hook
              readOnly: true
      volumes:
        - name: tmp
          emptyDir: {}
        - name: hook
          secret:
            secretName: moor-hook
            optional: true
