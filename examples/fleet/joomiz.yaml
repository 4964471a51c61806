resources:
  db:
    type: managed-resource/postgres
    settings:
      connection-limit: 10
