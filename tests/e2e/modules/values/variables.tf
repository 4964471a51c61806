variable "name" {
  type = string
  validation {
    condition     = can(regex("^[a-z]+$", var.name))
    error_message = "The name ${var.name} has more than letters."
  }
}

variable "copies" {
  type    = number
  default = 2
  validation {
    condition     = var.copies <= length(var.name)
    error_message = "Too many copies for that name."
  }
}

variable "teams" {
  type = map(object({
    size  = optional(number, 1)
    roles = optional(set(string), ["read"])
    lead  = optional(object({ name = string, away = optional(bool, false) }))
  }))
  default = { web = {}, data = { size = "3", roles = ["write", "read", "write"], lead = { name = "lead" } } }
}

variable "zone" {
  default  = "north"
  nullable = false
}

variable "token" {
  default   = "not-to-be-shown"
  sensitive = true
}

variable "extra" {
  type    = bool
  default = false
}
