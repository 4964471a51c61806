# kubectl create rolebinding deployer --clusterrole=edit --serviceaccount=shop:default
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: web
spec:
  serviceAccountName: default
  joomizYaml: |
    resources:
      web:
        type: kubernetes/object
        settings:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: web}
          spec:
            replicas: 2
            selector: {matchLabels: {app: web}}
            template:
              metadata: {labels: {app: web}}
              spec:
                containers:
                  - name: web
                    image: nginx:1.29
                    ports: [{containerPort: 80}]
                    resources: {requests: {cpu: 0.5}}
