//! Functions of IP prefixes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use num_bigint::BigInt;

use super::signature::{
    Function, GIVES_BOOL, GIVES_TEXT, GIVES_TEXTS, NUMBER, TEXT, integer, natural, number,
};
use super::texts::of_texts;
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::Value;

pub const FUNCTIONS: &[Function] = &[
    Function::new("cidrhost", &[TEXT, NUMBER], GIVES_TEXT, |args, _| {
        let network = Network::parse(args[0].text())?;
        let mut host = number(&args[1])?.to_integer()?;
        if host < BigInt::ZERO {
            host += BigInt::from(network.last_host()) + 1;
        }
        match u128::try_from(host).ok().filter(|host| *host <= network.last_host()) {
            Some(host) => Ok(network.address(network.start + host).to_string().into()),
            None => fail("the prefix has no host of this number"),
        }
    }),
    of_texts!("cidrnetmask", GIVES_TEXT, |prefix| match Network::parse(prefix)? {
        network @ Network { width: 32, .. } => network.address(!network.last_host()).to_string(),
        _ => return fail("an IPv6 prefix has no netmask"),
    }),
    Function::new("cidrsubnet", &[TEXT, NUMBER, NUMBER], GIVES_TEXT, |args, _| {
        let network = Network::parse(args[0].text())?;
        let first = network.extended(natural(&args[1])?)?;
        let place = u128::try_from(number(&args[2])?.to_integer()?).ok();
        let offset = place
            .and_then(|it| if it == 0 { Some(0) } else { first.last_host().checked_add(1)?.checked_mul(it) });
        match offset.filter(|offset| *offset <= network.last_host()) {
            Some(offset) => Ok(Network { start: network.start + offset, ..first }.text().into()),
            None => fail("the prefix has no subnet of this number"),
        }
    }),
    Function::new("cidrsubnets", &[TEXT], GIVES_TEXTS, |args, _| {
        subnets(Network::parse(args[0].text())?, &args[1..])
    })
    .and_any_more(NUMBER),
    of_texts!("cidrcontains", GIVES_BOOL, |prefix, other| {
        let outer = Network::parse(prefix)?;
        let inner = if other.contains('/') { Network::parse(other)? } else { Network::of_host(other)? };
        if outer.width != inner.width {
            return fail("one is IPv4 and the other IPv6");
        }
        inner.length >= outer.length && inner.start & !outer.last_host() == outer.start
    })
    .nullable(),
];

#[derive(Clone, Copy)]
struct Network {
    start: u128,
    length: usize,
    /// 32 or 128.
    width: usize,
}

impl Network {
    fn of_host(text: &str) -> Outcome<Self> {
        // OpenTofu reads 010.0.0.1 as 10.0.0.1, which the standard library refuses.
        let octets: Option<Vec<u8>> = text.split('.').map(decimal).collect();
        let (start, width) = match octets.and_then(|octets| <[u8; 4]>::try_from(octets).ok()) {
            Some(octets) => (u32::from_be_bytes(octets).into(), 32),
            None => match text.parse::<Ipv6Addr>() {
                Ok(address) => (address.to_bits(), 128),
                Err(_) => return Err(Failure::new("this is no IP address").quoting(text)),
            },
        };
        Ok(Self { start, length: width, width })
    }

    fn parse(text: &str) -> Outcome<Self> {
        let network = text.split_once('/').and_then(|(address, length)| {
            let host = Self::of_host(address).ok()?;
            Some(Self { length: decimal(length)?.into(), ..host }).filter(|it| it.length <= it.width)
        });
        let network =
            network.ok_or_else(|| Failure::new("this is no prefix like 10.0.0.0/16").quoting(text))?;
        Ok(Self { start: network.start & !network.last_host(), ..network })
    }

    fn last_host(self) -> u128 {
        u128::MAX.unbounded_shr((128 - self.width + self.length) as u32)
    }

    /// Its first subnet with so many more bits.
    fn extended(self, bits: usize) -> Outcome<Self> {
        match self.length.checked_add(bits).filter(|length| *length <= self.width) {
            Some(length) => Ok(Self { length, ..self }),
            None => fail("the prefix has no room for so many more bits"),
        }
    }

    fn address(self, bits: u128) -> IpAddr {
        if self.width == 32 {
            Ipv4Addr::from_bits(bits as u32).into()
        } else {
            Ipv6Addr::from_bits(bits).into()
        }
    }

    fn text(self) -> String {
        format!("{}/{}", self.address(self.start), self.length)
    }
}

fn decimal(digits: &str) -> Option<u8> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

/// Each starts at the first free address that its size allows.
fn subnets(network: Network, more_bits: &[Value]) -> Outcome<Value> {
    let mut free = Some(0u128);
    let subnets = more_bits.iter().map(|bits| {
        let bits @ 1..=32 = integer(bits)? else { return fail("each subnet takes 1 to 32 more bits") };
        let first = network.extended(bits as usize)?;
        let offset = free.and_then(|free| free.checked_next_multiple_of(first.last_host() + 1));
        let Some(offset) = offset.filter(|offset| *offset <= network.last_host()) else {
            return fail("the prefix has no room left for this subnet");
        };
        free = offset.checked_add(first.last_host() + 1);
        Ok(Network { start: network.start + offset, ..first }.text())
    });
    Ok(Value::texts(subnets.collect::<Outcome<Vec<_>>>()?))
}
