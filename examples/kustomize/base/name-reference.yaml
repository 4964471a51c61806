nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {group: joomiz.io, kind: Environment, path: spec/joomizYamlFrom/configMapKeyRef/name}
