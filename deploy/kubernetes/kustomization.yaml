# Set your registry here, and your host and ingress class in ingress.yaml. In .env beside this file,
# put REDIS_PASSWORD (from `openssl rand -hex 24`), TELEGRAM_BOT_TOKEN, POETBOT_WEBHOOK_URL and any
# other settings. Then: kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: poetbot
resources: [namespace.yaml, redis.yaml, front.yaml, ingress.yaml, worker.yaml, scaling.yaml]
images:
  - { name: poetbot, newName: registry.example/poetbot }
secretGenerator:
  - name: poetbot
    envs: [.env]
    options: { disableNameSuffixHash: true } # KEDA refers to it by name
