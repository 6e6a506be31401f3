apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 70 # the jobs in hand have 60
      securityContext: { runAsNonRoot: true }
      tolerations: [{ key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }]
      containers:
        - name: worker
          image: poetbot:cuda
          args: [worker]
          envFrom: [{ secretRef: { name: poetbot } }]
          env:
            - { name: REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379" }
            # A worker has no use for the tokens, and a webhook is refused without its token.
            - { name: TELEGRAM_BOT_TOKEN, value: "" }
            - { name: POETBOT_ADMIN_TOKEN, value: "" }
            - { name: POETBOT_WEBHOOK_URL, value: "" }
          # The pool child touches this file every two seconds, once it has its model.
          startupProbe:
            exec: &heartbeat
              command: [sh, -c, "find /tmp/heartbeat -mmin -1 | grep -q ."]
            periodSeconds: 3
            failureThreshold: 100
          livenessProbe:
            exec: *heartbeat
            periodSeconds: 30
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 8Gi, nvidia.com/gpu: "1" }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: tmp, mountPath: /tmp }]
      volumes: [{ name: tmp, emptyDir: {} }]
