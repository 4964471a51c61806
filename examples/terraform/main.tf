# An estate that Terraform has made, for `make demo-terraform`. Nothing in it is written for Joomiz.

terraform {
  backend "kubernetes" {
    secret_suffix = "shop"
    namespace     = "shop"
  }

  # `scripts/install-tools` puts the providers under these names.
  required_providers {
    postgresql = { source = "registry.terraform.io/hashicorp/postgresql" }
    random     = { source = "registry.terraform.io/hashicorp/random" }
    tls        = { source = "registry.terraform.io/hashicorp/tls" }
  }
}

variable "server" {
  type = object({ host = string, port = number, username = string, password = string })
}

variable "name" {
  default = "shop"
}

variable "connections" {
  default = 20
}

provider "postgresql" {
  host      = var.server.host
  port      = var.server.port
  username  = var.server.username
  password  = var.server.password
  superuser = false
}

resource "random_password" "owner" {
  length  = 24
  special = false
}

resource "postgresql_role" "owner" {
  name     = "${var.name}_owner"
  login    = true
  password = random_password.owner.result
}

resource "postgresql_database" "it" {
  name             = var.name
  connection_limit = var.connections
}

resource "tls_private_key" "signing" {
  algorithm = "ED25519"
}

output "password" {
  value     = random_password.owner.result
  sensitive = true
}

output "signing_key" {
  value = tls_private_key.signing.public_key_fingerprint_sha256
}
