variable "stages" {
  type    = set(string)
  default = ["dev", "prod"]
}

variable "word" {
  default = "one"
}

provider "tls" {
  alias = "direct"
  proxy {
    from_env = false
  }
}

# Each uses an output of the other.
module "left" {
  source = "./half"
  own    = var.word
  other  = module.right.made
}

module "right" {
  source = "./half"
  own    = "right"
  other  = module.left.made
}

module "stage" {
  source    = "./stage"
  for_each  = var.stages
  name      = each.key
  providers = { tls.keys = tls.direct }
}

module "counted" {
  source     = "./half"
  count      = length(var.stages)
  own        = count.index
  other      = "none"
  depends_on = [module.stage]
}

output "joined" {
  value = [module.left.joined, module.right.joined, module.counted[*].joined]
}

output "stages" {
  value = module.stage
}
