apiVersion: moor.dev/v1
kind: Sync
metadata:
  creationTimestamp: "2026-12-25T16:39:04Z"
  generation: 1
  name: stored-v1-single
  namespace: moor-system
  resourceVersion: "270"
  uid: 3b043519-2df6-40dd-a45b-c1fa01bc49f7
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
    url: http://127.0.0.1:33115/case001.git
  timeout: 10m
status:
  appliedCommit: d55863151101422b9208ae475b7f5f7c9718f3d9
  attemptedCommit: d55863151101422b9208ae475b7f5f7c9718f3d9
  conditions:
  - lastTransitionTime: "2026-12-25T16:39:05Z"
    message: d558631 is applied
    observedGeneration: 1
    reason: Applied
    status: "True"
    type: Synced
  - lastTransitionTime: "2026-12-25T16:39:09Z"
    message: every object is healthy
    observedGeneration: 1
    reason: Healthy
    status: "True"
    type: Healthy
  - lastTransitionTime: "2026-12-25T16:39:09Z"
    message: d558631 is applied, and healthy
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  healthyCommit: d55863151101422b9208ae475b7f5f7c9718f3d9
  held:
  - object: ConfigMap stored-v1-single/held
    reason: the render is empty
  heldCount: 1
  heldDigest: dfc9152e1e6841aa9cf441a450b63108
  history:
  - author: Test
    commit: d55863151101422b9208ae475b7f5f7c9718f3d9
    committedAt: "2026-12-25T16:39:06Z"
    counts:
      created: 3
    outcome: Healthy
    subject: Change 3
    time: "2026-12-25T16:39:08Z"
  - author: Test
    commit: 29b65c3e1ab2b6ebfb2095e6e460da4eedc54b7c
    committedAt: "2026-12-25T16:39:06Z"
    counts: {}
    outcome: Healthy
    subject: Change 2
    time: "2026-12-25T16:39:06Z"
  - author: Test
    commit: c5dfc53d98f135089ab19635a079142bbc09dcf1
    committedAt: "2026-12-25T16:39:04Z"
    counts:
      created: 1
    outcome: Healthy
    subject: Change 1
    time: "2026-12-25T16:39:05Z"
  objects: 4
  observedGeneration: 1
  runs:
  - name: migrate
    object: migrate-805a6b7145
    state: Succeeded
---
apiVersion: v1
data:
  content: H4sIAAAAAAAE/6zUzW7cNhQF4FcJzpockyNRP9wlduLWqGu3cdA2RRf8udTQlihV4ow7Hsy7F5MiaJAiReF0rcXR/XjPPWDZJ/fu2wtoFFaUhZItX/tQ8VJ4z02pLHcyGCGtK9tQg8GNwxAzNLxSTVVIJaWQ5Xpt27VoDJW1snVQoXZtLZtQ+BYMy0QO+oBl3M6OoA/Yzj00NjlP+uxMruuVWImV1EUhpTpzZiEh5KqLGQwzBWgMJiYwTCZvoLHCkSGZgZbJOILGkseZPN9JvsTU9YQjA6U8R1qgfz3gISYPjfMxhdhdmwkMyQy0TMYRNJY8zuT5TvIlpq4nMCQzEDTsfskmeZrBsKN5iWOCxk6CYRs9NBq5rgvpJC9a5Xip2pI3tpK8Kl3wrW9FVazB4GNHS4bG/ml344rzSxN//ObV94+X+e7ibdGBIcTU0TzNMWVovHood8N++aMqzwkMIfYEjdHek8vLam+GHgx9TAQtGdw4DDFDw6v/+ChHdsBDTP5ZKBvqPRh2NC9x/MxDuVJQVSnetq3ipXSC21rU3IvgKrJrZagFg48dLfmUbvvxJu53U8rX/Obi9f2d8OoRDCH+Dx5O+eBU4dsmyEKJpjVWtlWhjKhbWa6tdaL1Lkgw9GR2MXXQed4Sw2bsPfQBM5llPM2YN/RipuRpfhGXFzRMeY/jVzF+TPyCZNM0beGF49VaSl5aVXIjfc2tF+SIKlnZCp9I/vyLdef0uL16815Ov8vww+W1mLqvkWzYM+p+IunmcTtBw5rsNmAfN+1qtGD/3tu/PkNjiN1sMvFGKFPZWpbqS05l4yty64I3oq54WarAbWEbTsK7wgepgnP4xKm5Kx78U5Uvbm+H1+67259eDlfv/7lx+9v7l+/i1dDypzcfEPvTb432nlz+vIHqOVAM8zadjuEY/p73w4XdpkwztDwyjNvsxuGU/HbrHJEnj+Nvxz8DAAD//82oaxO5BQAA
  version: MQ==
kind: Secret
metadata:
  creationTimestamp: "2026-12-25T16:39:05Z"
  name: moor-inventory-stored-v1-single
  namespace: moor-system
  ownerReferences:
  - apiVersion: moor.dev/v1
    kind: Sync
    name: stored-v1-single
    uid: 3b043519-2df6-40dd-a45b-c1fa01bc49f7
  resourceVersion: "269"
  uid: e0b9f8b0-09c8-4392-a32e-9b84522e980d
type: moor.dev/inventory
