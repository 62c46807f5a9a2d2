# Optional, and never applied: it says how this directory becomes objects.
variables:
  - {name: greeting, schema: {type: string}}
  - {name: port, schema: {type: integer, minimum: 1, maximum: 65535, default: 8080}}
values:
  - {name: greeting, value: Hello}
transforms:
  - labels: {app.kubernetes.io/part-of: shop}
