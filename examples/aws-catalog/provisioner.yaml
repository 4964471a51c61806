# managed-resource/postgres as an RDS instance, with no long-lived key: the role trusts the
# service account aws-test in the operator's namespace.
apiVersion: joomiz.io/v1alpha1
kind: Provisioner
metadata:
  name: rds
spec:
  category: managed-resource
  namespaceSelector: {}
  types: []
  terraform:
    source: hashicorp/aws
    version: 6.46.0
    identity: {serviceAccountName: aws-test, audience: sts.amazonaws.com}
    config:
      region: eu-west-1
      assume_role_with_web_identity:
        role_arn: arn:aws:iam::123456789012:role/joomiz
        web_identity_token: ${{ identity.token }}
  catalog:
    postgres:
      base: aws_db_instance
      holdsData: true
      settings:
        storage-gb: {type: integer, minimum: 20, maximum: 500, to: allocated_storage}
        flavor:
          type: string
          default: cf-plan-small
          to: instance_class
          values: {cf-plan-small: db.t3.small, cf-plan-large: db.m6g.large}
      fixed:
        engine: postgres
        publicly_accessible: false
        apply_immediately: true
        # Right for tests. In production, set final_snapshot_identifier under initial instead.
        skip_final_snapshot: true
      initial:
        identifier: ${{ resource.uniqueName }}
        username: app
        password: ${{ generated.password }}
      outputs: {host: address, port: port, username: username, password: password}
