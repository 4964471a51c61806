apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: site
spec:
  interval: 5s
  joomizYaml: |
    resources:
      pages:
        type: disk/folder
        settings:
          name: pages
          mode: 0755
          files:
            index.html: <h1>Hello from ${{ environment.name }}</h1>
      config:
        type: disk/folder
        settings:
          name: config
          files:
            server.json: {root: "${{ resources.pages.outputs.path }}", port: 8000}
    outputs:
      CONFIG: ${{ resources.config.outputs.path }}/server.json
