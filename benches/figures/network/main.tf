# A network in three zones, with a NAT gateway in each: 32 resources.
variable "cidr" {
  default = "10.0.0.0/16"
}

locals {
  zones = ["eu-west-1a", "eu-west-1b", "eu-west-1c"]
}

resource "aws_vpc" "this" {
  cidr_block = var.cidr
  tags       = { Name = "network" }
}

resource "aws_internet_gateway" "this" {
  vpc_id = aws_vpc.this.id
}

resource "aws_subnet" "this" {
  count             = 6
  vpc_id            = aws_vpc.this.id
  availability_zone = element(local.zones, count.index)
  cidr_block        = cidrsubnet(var.cidr, 8, count.index)
  tags              = { Name = format("%s-%s", count.index < 3 ? "public" : "private", element(local.zones, count.index)) }
}

resource "aws_route_table" "this" {
  count  = 6
  vpc_id = aws_vpc.this.id
}

resource "aws_route_table_association" "this" {
  count          = 6
  subnet_id      = aws_subnet.this[count.index].id
  route_table_id = aws_route_table.this[count.index].id
}

resource "aws_eip" "nat" {
  count  = 3
  domain = "vpc"
}

resource "aws_nat_gateway" "this" {
  count         = 3
  allocation_id = aws_eip.nat[count.index].id
  subnet_id     = aws_subnet.this[count.index].id
  depends_on    = [aws_internet_gateway.this]
}

resource "aws_route" "default" {
  count                  = 6
  route_table_id         = aws_route_table.this[count.index].id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = count.index < 3 ? aws_internet_gateway.this.id : null
  nat_gateway_id         = count.index < 3 ? null : aws_nat_gateway.this[count.index - 3].id
}
