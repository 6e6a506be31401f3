apiVersion: v1
kind: Service
metadata:
  name: front
spec:
  selector: { app: front }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: front
spec:
  replicas: 2
  selector:
    matchLabels: { app: front }
  template:
    metadata:
      labels: { app: front }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8080" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # a service named poetbot would otherwise set POETBOT_PORT
      terminationGracePeriodSeconds: 40
      securityContext: { runAsNonRoot: true }
      containers:
        - name: front
          image: poetbot:cpu
          args: [serve, --no-worker]
          envFrom: [{ secretRef: { name: poetbot } }]
          env:
            - { name: REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379" }
            - { name: POETBOT_BEHIND_PROXY, value: "true" }
          ports: [{ name: http, containerPort: 8080 }]
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150 # it waits while Redis reads its file
          # Not /readyz: with no worker alive, a front end must still be reached to tell users so.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] } # until the ingress has stopped sending to it
          resources:
            requests: { cpu: 250m, memory: 192Mi }
            limits: { memory: 384Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: tmp, mountPath: /tmp }]
      volumes: [{ name: tmp, emptyDir: {} }]
