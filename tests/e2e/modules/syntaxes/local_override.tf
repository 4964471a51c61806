resource "terraform_data" "overridden" {
  input = "override of ${var.size}"
}
