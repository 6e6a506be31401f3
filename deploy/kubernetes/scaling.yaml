# Needs KEDA. It counts the open jobs, not Celery's tasks: one task can stand for a whole backlog.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: redis
spec:
  secretTargetRef: [{ parameter: password, name: poetbot, key: REDIS_PASSWORD }]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: { name: worker }
  minReplicaCount: 1 # a GPU node takes longer to start than a job may wait
  maxReplicaCount: 8
  triggers:
    - type: redis
      metadata:
        address: redis.poetbot.svc:6379
        listName: poetbot:open # a sorted set, which this scaler counts too
        listLength: "50" # for each worker
      authenticationRef: { name: redis }
