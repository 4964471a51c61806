resource "random_pet" "old" {}

resource "random_pet" "counted" {}

resource "random_pet" "listed" {
  count = 2
}

resource "random_pet" "kept" {}

resource "random_pet" "dropped" {}

resource "random_pet" "outer" {}

resource "null_resource" "retyped" {
  triggers = { a = "1" }
}

module "before" {
  source = "./part"
}

output "pet" {
  value = random_pet.old.id
}
