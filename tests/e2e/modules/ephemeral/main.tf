variable "revision" {
  default = 1
}

ephemeral "random_password" "this" {
  length  = 20
  special = false
}

resource "postgresql_role" "this" {
  count               = 2
  name                = "module_ephemeral_${count.index}"
  login               = true
  password_wo         = "never-stored-${ephemeral.random_password.this.result}"
  password_wo_version = var.revision
}

output "plain" {
  sensitive = true
  value = ephemeralasnull({ name = postgresql_role.this[0].name, password = ephemeral.random_password.this.result })
}
