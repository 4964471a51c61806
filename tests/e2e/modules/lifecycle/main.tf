variable "era" {
  default = 1
}

variable "limit" {
  default = 10
}

resource "terraform_data" "era" {
  input = var.era
  lifecycle {
    precondition {
      condition     = var.era < var.limit
      error_message = "The era ${var.era} is past the limit."
    }
    postcondition {
      condition     = self.output > 0
      error_message = "The era must be positive."
    }
  }
}

resource "random_pet" "first" {
  keepers = { era = var.era }
  lifecycle {
    create_before_destroy = true
  }
}

resource "random_pet" "steady" {
  keepers = { era = var.era, kind = "steady" }
  lifecycle {
    ignore_changes = [keepers["era"]]
  }
}

resource "terraform_data" "frozen" {
  input = var.era
  lifecycle {
    ignore_changes = all
  }
}

resource "null_resource" "by_resource" {
  lifecycle {
    replace_triggered_by = [terraform_data.era]
  }
}

resource "null_resource" "by_attribute" {
  lifecycle {
    replace_triggered_by = [random_pet.first.id]
  }
}

resource "null_resource" "untriggered" {
  lifecycle {
    replace_triggered_by = [random_pet.steady]
  }
}

resource "terraform_data" "replaced" {
  triggers_replace = [var.era]
}

check "young" {
  data "cloudinit_config" "probe" {
    gzip          = false
    base64_encode = false
    part {
      content = "era ${var.era}"
    }
  }
  assert {
    condition     = strcontains(data.cloudinit_config.probe.rendered, "era 1")
    error_message = "It is no longer the first era."
  }
}

output "era" {
  value = terraform_data.era.output
  precondition {
    condition     = var.limit != 13
    error_message = "That limit is unlucky."
  }
}
