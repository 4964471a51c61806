terraform {
  backend "s3" {
    bucket                      = "states"
    key                         = "shop.tfstate"
    region                      = "eu-west-1"
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
  }

  required_providers {
    aws    = { source = "registry.terraform.io/hashicorp/aws" }
    random = { source = "registry.terraform.io/hashicorp/random" }
    tls    = { source = "registry.terraform.io/hashicorp/tls" }
  }
}

variable "moto" {}
variable "ports" { default = [443] }

provider "aws" {
  region                      = "eu-west-1"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  endpoints {
    ec2 = var.moto
    iam = var.moto
  }
}

provider "aws" {
  alias                       = "west"
  region                      = "us-west-2"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  endpoints {
    ec2 = var.moto
    iam = var.moto
  }
}

resource "aws_vpc" "it" {
  cidr_block = "10.8.0.0/16"
  tags       = { Name = "shop" }
}

resource "aws_internet_gateway" "it" {
  vpc_id = aws_vpc.it.id
}

resource "aws_subnet" "it" {
  count      = 6
  vpc_id     = aws_vpc.it.id
  cidr_block = cidrsubnet(aws_vpc.it.cidr_block, 8, count.index)
}

resource "aws_route_table" "it" {
  count  = 2
  vpc_id = aws_vpc.it.id
}

resource "aws_route" "out" {
  count                  = 2
  route_table_id         = aws_route_table.it[count.index].id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.it.id
}

resource "aws_route_table_association" "it" {
  count          = 6
  subnet_id      = aws_subnet.it[count.index].id
  route_table_id = aws_route_table.it[count.index % 2].id
}

resource "aws_security_group" "web" {
  name   = "web"
  vpc_id = aws_vpc.it.id
}

resource "aws_vpc_security_group_ingress_rule" "web" {
  for_each          = toset([for port in var.ports : tostring(port)])
  security_group_id = aws_security_group.web.id
  ip_protocol       = "tcp"
  from_port         = each.key
  to_port           = each.key
  cidr_ipv4         = "10.0.0.0/8"
}

resource "aws_iam_role" "app" {
  name = "shop-app"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "app" {
  name = "read"
  role = aws_iam_role.app.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "*" }]
  })
}

resource "aws_vpc" "standby" {
  provider   = aws.west
  cidr_block = "10.9.0.0/16"
}

resource "aws_subnet" "standby" {
  provider   = aws.west
  for_each   = { a = 0, b = 1, c = 2, d = 3 }
  vpc_id     = aws_vpc.standby.id
  cidr_block = cidrsubnet(aws_vpc.standby.cidr_block, 8, each.value)
}

resource "tls_private_key" "ssh" {
  algorithm = "ED25519"
}

resource "aws_key_pair" "ssh" {
  key_name   = "shop"
  public_key = tls_private_key.ssh.public_key_openssh
}

resource "random_password" "token" {
  length = 24
}

output "group" {
  value = aws_security_group.web.id
}

output "vpc" {
  value = aws_vpc.it.id
}

output "secrets" {
  value     = [random_password.token.result, tls_private_key.ssh.private_key_pem]
  sensitive = true
}
