variable "greeting" {
  default = "hello"
}

data "archive_file" "code" {
  type        = "zip"
  source_dir  = "${path.module}/code"
  output_path = "${path.module}/build/code.zip"
}

# It stands for a function whose code is uploaded from the archive.
resource "local_file" "deployed" {
  source   = data.archive_file.code.output_path
  filename = "deployed/${filesha256(data.archive_file.code.output_path) == data.archive_file.code.output_sha256}.zip"
}

resource "local_file" "page" {
  content  = templatefile("${path.module}/page.tftpl", { greeting = var.greeting, files = fileset(path.module, "code/*") })
  filename = "${path.root}/page.txt"
}

output "code" {
  value = [data.archive_file.code.output_sha256, fileset("code", "../*.tftpl"), file("code/handler.txt"), local_file.deployed.content_sha256 == data.archive_file.code.output_sha256]
}
