apiVersion: v1
kind: ServiceAccount
metadata:
  name: report
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "0 6 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: report
          restartPolicy: Never
          containers:
            - name: report
              image: registry.example.com/shop/report:1.0
              envFrom:
                - configMapRef: {name: settings}
