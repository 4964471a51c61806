variable "own" {
  type = string
}

variable "other" {
  type = string
}

resource "terraform_data" "made" {
  input = "made of ${var.own}"
}

resource "terraform_data" "joined" {
  input = "${terraform_data.made.output}, beside ${var.other}"
}

output "made" {
  value = terraform_data.made.output
}

output "joined" {
  value = terraform_data.joined.output
}
