apiVersion: moor.dev/v1
kind: Sync
metadata:
  creationTimestamp: "2026-12-25T16:46:13Z"
  generation: 1
  name: stored-v1-single
  namespace: moor-system
  resourceVersion: "262"
  uid: 00f5c626-aa68-4bb1-bbec-6226068c520e
spec:
  deletionPolicy: Orphan
  mode: Enforce
  namespace: stored-v1-single
  onError: Stop
  prune: Guarded
  source:
    interval: 1s
    path: .
    ref: main
    url: http://127.0.0.1:39695/case001.git
  timeout: 10m
status:
  appliedCommit: 6fb1aafd26cd5f834c66c5bdccd4186bb03e67c7
  attemptedCommit: 6fb1aafd26cd5f834c66c5bdccd4186bb03e67c7
  conditions:
  - lastTransitionTime: "2026-12-25T16:46:14Z"
    message: 6fb1aaf is applied
    observedGeneration: 1
    reason: Applied
    status: "True"
    type: Synced
  - lastTransitionTime: "2026-12-25T16:46:17Z"
    message: every object is healthy
    observedGeneration: 1
    reason: Healthy
    status: "True"
    type: Healthy
  - lastTransitionTime: "2026-12-25T16:46:17Z"
    message: 6fb1aaf is applied, and healthy
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  healthyCommit: 6fb1aafd26cd5f834c66c5bdccd4186bb03e67c7
  held:
  - object: ConfigMap stored-v1-single/held
    reason: the render is empty
  heldCount: 1
  heldDigest: 0a74a4c737bdf516e1630b6782b65779
  history:
  - author: Test
    commit: 6fb1aafd26cd5f834c66c5bdccd4186bb03e67c7
    committedAt: "2026-12-25T16:46:15Z"
    counts:
      created: 3
    outcome: Healthy
    subject: Change 3
    time: "2026-12-25T16:46:17Z"
  - author: Test
    commit: 22391a959108db70a990891fc798932617bbf66c
    committedAt: "2026-12-25T16:46:15Z"
    counts: {}
    outcome: Healthy
    subject: Change 2
    time: "2026-12-25T16:46:15Z"
  - author: Test
    commit: fca1acd513da225eae4de62a472a52343dc208b8
    committedAt: "2026-12-25T16:46:13Z"
    counts:
      created: 1
    outcome: Healthy
    subject: Change 1
    time: "2026-12-25T16:46:14Z"
  objects: 4
  observedGeneration: 1
  runs:
  - name: migrate
    object: migrate-805a6b7145
    state: Succeeded
---
apiVersion: v1
data:
  content: H4sIAAAAAAAE/6yUTW8bNxCG/0owZ1Jefu6at0ZK3Rp17TZOm6boYUgOJcbaj+xSchRB/71Ypy4KNEYBp2diOJhnnneOMB268Ob7FTioqmSClZYj2oZr7wX3ngK3UtrKNsHIioDBhjC+eSgQFhGtqHmjVMU1GuIYpeZGm0oR2oaSAQahb9tcwIFNXiCmKG2IJjVKB2uD8TGEqEVjva8U2TrUwGAaKIA7wtTvxkDgjrAbt+BgU8rgzs6ErBfVoloIp87tuTkLOFFVicU6F2AwUgIHLeYOGAxYNuBgAScGHbY0DRgIHEylHynyveBT7tZbghMD6sqYaQL3+xHuchfBwbLvUl5f4QAMOmxpGp4o//wMDvxhKthFGoHBnsYp9x042AtgsMtx5iyxqn0wvG4Mca0ayZuQKq4lqRRl00RTA4OY1zQVcHD4tL8OanmB+efvXv54f1FuV6/VGhik3K1pHMbcFXDw8k7v28P00eolAYOUtwQOev+eQpkWB2y3wGCbOwInnrOUEzvCXX4mlA1t41M8fJA6mVTxVNuK67qpOSIqriR56VMUhLNG8ZHH0m/763zYD1254terV+9vq2juH0b+H3ikgAJDNEJFlNIQko5kJepaopFKqxhk1fgGGGwJ97lbgyvjjhhs+m0Ed4SRcOrnnZcNvRhpVuFFnl5QO5QDnL4K42PHJ8yKWqhEteSN0YprISz3Mihen9vZK2+ktP806+1vPizpfnf57TsxfBDpp4uravgqs5rnmrUe+90wpwdL2AB7NO2y938laxr+K3htXo9YiDeVQetroWdrvpjAc8KkY5ActdJca5+4T+h5bbX2okmU4rzfv41rbtVd/GTL6uamfRV+uPn1m/by3b+N+7B/+/EXvl+WbnX1oON2vge9/1ICzXNAMRh33XwW+zQfuM/zwvzTris0ghMnBv2uhL6dO7/ehUAUKcLpj9OfAQAA///bnn1S6gUAAA==
  version: MQ==
kind: Secret
metadata:
  creationTimestamp: "2026-12-25T16:46:14Z"
  name: moor-inventory-stored-v1-single
  namespace: moor-system
  ownerReferences:
  - apiVersion: moor.dev/v1
    kind: Sync
    name: stored-v1-single
    uid: 00f5c626-aa68-4bb1-bbec-6226068c520e
  resourceVersion: "261"
  uid: 16aaa617-8330-4a5e-ad24-54503ea68ef5
type: moor.dev/inventory
