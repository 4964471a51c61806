# A module: a database, its Secret and the Deployment that uses it.
vars:
  name: {type: string}
  image: {type: string}
  replicas: {type: number, default: 1}
resources:
  database:
    type: managed-resource/postgres
    settings:
      name: ${{ vars.name }}
  login:
    type: kubernetes/object
    settings:
      apiVersion: v1
      kind: Secret
      metadata: {name: "${{ vars.name }}-database"}
      stringData: {url: "${{ resources.database.outputs.url }}"}
  app:
    type: kubernetes/object
    settings:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: "${{ vars.name }}"}
      spec:
        replicas: ${{ vars.replicas }}
        selector: {matchLabels: {app: "${{ vars.name }}"}}
        template:
          metadata: {labels: {app: "${{ vars.name }}"}}
          spec:
            containers:
              - name: app
                image: ${{ vars.image }}
                envFrom: [{secretRef: {name: "${{ resources.login.settings.metadata.name }}"}}]
outputs:
  deployment: ${{ resources.app.settings.metadata.name }}
