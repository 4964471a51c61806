terraform {
  required_version = ">= 1.3"
  required_providers {
    random = { source = "hashicorp/random", version = "~> 3.5" }
    time   = { source = "hashicorp/time" }

    terraform = { source = "terraform.io/builtin/terraform" }
  }
}

locals {
  prefix = "${var.name}-${var.zone}"
  grants = merge([for team, it in var.teams : { for role in it.roles : "${team} ${role}" => it.size }]...)
}

resource "random_pet" "this" {
  count  = var.copies
  prefix = "${local.prefix}-${count.index}"
}

resource "terraform_data" "grant" {
  for_each = local.grants
  input    = { who = each.key, size = each.value, pet = random_pet.this[0].id }
}

resource "terraform_data" "extra" {
  input = var.token
  lifecycle {
    enabled = var.extra
  }
}

data "cloudinit_config" "boot" {
  gzip          = false
  base64_encode = false
  part {
    content = "first"
  }
  dynamic "part" {
    for_each = var.teams
    iterator = team
    content {
      filename = "${team.key}.sh"
      content  = <<-EOT
        size=${team.value.size}
        %{for role in team.value.roles~}
        role=${role}
        %{endfor~}
      EOT
    }
  }
}

# Its input is known only after the apply, so it is read then.
data "cloudinit_config" "late" {
  gzip          = false
  base64_encode = false
  part {
    content = random_pet.this[0].id
  }
}

resource "local_file" "boot" {
  filename = "${path.module}/out/boot.txt"
  content  = data.cloudinit_config.boot.rendered
}

resource "null_resource" "last" {
  triggers   = { late = data.cloudinit_config.late.rendered, year = provider::time::rfc3339_parse("2020-02-29T00:00:00Z").year }
  depends_on = [terraform_data.grant]
}

output "pets" {
  value = random_pet.this[*].id
}

output "grants" {
  value = { for key, it in terraform_data.grant : key => it.output.size }
}

output "teams" {
  value = var.teams
}

output "extra" {
  value     = try(terraform_data.extra.output, "none")
  sensitive = true
}

output "days" {
  value = [for it in ["2021-03-04T00:00:00Z", "nonsense"] : try(provider::time::rfc3339_parse(it).day, -1)]
}

output "vars" {
  value = provider::terraform::decode_tfvars(provider::terraform::encode_tfvars({ a = [1, "two"] }))
}

resource "terraform_data" "typed" {
  input = { people = toset(["b", "a"]), tag = can(regex("^[\\p{L}\\p{Z}\\pN_.:/=+\\-@]{1,256}$", "Zürich 東京")), root = substr(pathexpand("~"), 0, 1), letters = regexall("(?i)[^\\p{^L}]+", "Ab1ü") }
}

output "typed" {
  value = { for key, it in terraform_data.typed.output.people : key => it }
}
