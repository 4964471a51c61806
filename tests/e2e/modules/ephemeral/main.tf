variable "revision" {
  default = 1
}

ephemeral "random_password" "this" {
  length  = 20
  special = false
}

resource "postgresql_role" "this" {
  name                = "module_ephemeral"
  login               = true
  password_wo         = "never-stored-${ephemeral.random_password.this.result}"
  password_wo_version = var.revision
}

output "plain" {
  sensitive = true
  value = ephemeralasnull({ name = postgresql_role.this.name, password = ephemeral.random_password.this.result })
}
