# Only the webhook is public. To publish the web page and API too, use the path / with Prefix, and
# let the controller take bodies of 21 MB.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: front
spec:
  ingressClassName: traefik # or another that `kubectl get ingressclass` lists
  tls: [{ hosts: [poems.example], secretName: poetbot-tls }]
  rules:
    - host: poems.example
      http:
        paths:
          - path: /telegram
            pathType: Exact
            backend:
              service: { name: front, port: { name: http } }
