apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  banner: "${vars.greeting}, shoppers"
  listen: ":${vars.port}"
