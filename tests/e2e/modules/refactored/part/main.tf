resource "random_pet" "this" {}
