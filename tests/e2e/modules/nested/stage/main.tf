terraform {
  required_providers {
    tls = { source = "hashicorp/tls", configuration_aliases = [tls.keys] }
  }
}

variable "name" {}

resource "tls_private_key" "this" {
  provider  = tls.keys
  algorithm = "ED25519"
}

module "label" {
  source = "../label"
  name   = tls_private_key.this.public_key_fingerprint_md5
}

module "inner" {
  source = "../half"
  own    = var.name
  other  = module.label.id
}

output "joined" {
  value = module.inner.joined
}

output "path" {
  value = path.module
}
