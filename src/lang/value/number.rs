//! Numbers: binary fractions of up to 512 bits, which round as OpenTofu's do.
//!
//! The precision belongs to each number, and shows when it becomes text: `1 / 3` has 155 digits, and
//! `pow(3, -1)` has 16.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, BigUint, Sign};
use num_traits::{Float, ToPrimitive, Zero};

use super::decimal::Decimal;
use crate::lang::failure::{Failure, Outcome, fail};

/// That of a number which is written in a text.
const WRITTEN_PRECISION: u32 = 512;
/// No number is beyond ten to this power, or nearer to zero than its inverse. So each is quick to print.
const MOST_DIGITS: i64 = 1000;
const MOST_BITS: i64 = MOST_DIGITS * 10 / 3;

#[derive(Clone, PartialEq)]
pub struct Number {
    is_negative: bool,
    size: Size,
    precision: u32,
}

#[derive(Clone, PartialEq)]
enum Size {
    /// `mantissa * 2^exponent`. The mantissa is odd, or both are zero.
    Finite {
        mantissa: BigUint,
        exponent: i64,
    },
    Infinite,
}

fn out_of_range() -> Failure {
    Failure::fatal(format!("this number has more than the limit of {MOST_DIGITS} digits"))
}

fn undefined<T>() -> Outcome<T> {
    fail("the result is not a number")
}

impl Number {
    fn exact(is_negative: bool, mantissa: BigUint, exponent: i64, precision: u32) -> Self {
        let size = match mantissa.trailing_zeros() {
            Some(zeros) => Size::Finite { mantissa: mantissa >> zeros, exponent: exponent + zeros as i64 },
            None => Size::Finite { mantissa, exponent: 0 },
        };
        Self { is_negative, size, precision }
    }

    /// Rounds to the nearest, and from halfway to the even one.
    fn rounded(is_negative: bool, mut mantissa: BigUint, mut exponent: i64, precision: u32) -> Outcome<Self> {
        let excess = mantissa.bits().saturating_sub(precision.into());
        if excess > 0 {
            let is_past_half = mantissa.trailing_zeros() < Some(excess - 1);
            let rounds_up = mantissa.bit(excess - 1) && (is_past_half || mantissa.bit(excess));
            mantissa = (mantissa >> excess) + u8::from(rounds_up);
            exponent += excess as i64;
        }
        if !mantissa.is_zero() && (exponent + mantissa.bits() as i64).abs() > MOST_BITS {
            return Err(out_of_range());
        }
        Ok(Self::exact(is_negative, mantissa, exponent, precision))
    }

    fn quotient(is_negative: bool, a: &BigUint, b: &BigUint, exponent: i64, precision: u32) -> Outcome<Self> {
        let shift = (u64::from(precision) + 2 + b.bits()).saturating_sub(a.bits());
        let scaled = a << shift;
        let whole = &scaled / b;
        // One more bit tells whether anything was left over, which decides a near tie.
        let has_rest = &whole * b != scaled;
        Self::rounded(
            is_negative,
            (whole << 1u8) + u8::from(has_rest),
            exponent - shift as i64 - 1,
            precision,
        )
    }

    pub fn infinity(is_negative: bool) -> Self {
        Self { is_negative, size: Size::Infinite, precision: WRITTEN_PRECISION }
    }

    pub fn parse(text: &str) -> Outcome<Self> {
        Self::parse_with(text, WRITTEN_PRECISION)
    }

    pub(super) fn parse_with(text: &str, precision: u32) -> Outcome<Self> {
        let invalid = || Failure::new("this text is not a number").quoting(text);
        let is_negative = text.starts_with('-');
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        if matches!(unsigned, "Inf" | "inf") {
            return Ok(Self::infinity(is_negative));
        }
        let (digits, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(invalid());
        }
        let power = i64::from(power.parse::<i32>().map_err(|_| invalid())?) - fraction.len() as i64;
        if digits.len().max(power.unsigned_abs() as usize) > 2 * MOST_DIGITS as usize {
            return Err(out_of_range());
        }
        let digits: BigUint = digits.parse().map_err(|_| invalid())?;
        let scale = BigUint::from(10u8).pow(power.unsigned_abs() as u32);
        if power >= 0 {
            Self::rounded(is_negative, digits * scale, 0, precision)
        } else {
            Self::quotient(is_negative, &digits, &scale, 0, precision)
        }
    }

    /// Keeps every digit.
    pub fn of_integer(integer: BigInt) -> Outcome<Self> {
        let (sign, size) = integer.into_parts();
        let precision = size.bits().clamp(64, u32::MAX.into()) as u32;
        Self::rounded(sign == Sign::Minus, size, 0, precision)
    }

    pub fn of_float(float: f64) -> Outcome<Self> {
        let (mantissa, exponent, sign) = float.integer_decode();
        match float {
            _ if float.is_nan() => undefined(),
            _ if float.is_infinite() => Ok(Self::infinity(sign < 0)),
            _ => Ok(Self::exact(sign < 0, mantissa.into(), exponent.into(), f64::MANTISSA_DIGITS)),
        }
    }

    fn finite(&self) -> Option<(&BigUint, i64)> {
        match &self.size {
            Size::Finite { mantissa, exponent } => Some((mantissa, *exponent)),
            Size::Infinite => None,
        }
    }

    pub fn is_zero(&self) -> bool {
        self.finite().is_some_and(|(mantissa, _)| mantissa.is_zero())
    }

    pub fn is_infinite(&self) -> bool {
        self.size == Size::Infinite
    }

    /// Zero can have one too.
    pub fn has_minus(&self) -> bool {
        self.is_negative
    }

    pub(super) fn precision(&self) -> u32 {
        self.precision
    }

    pub fn is_whole(&self) -> bool {
        self.finite().is_some_and(|(_, exponent)| exponent >= 0)
    }

    /// It times `2^shift`, without the fraction.
    fn truncated(&self, shift: i64) -> Option<BigInt> {
        let (mantissa, exponent) = self.finite()?;
        let shift = exponent + shift;
        let size = if shift >= 0 { mantissa << shift } else { mantissa >> -shift };
        Some(BigInt::from_biguint(if self.is_negative { Sign::Minus } else { Sign::Plus }, size))
    }

    pub fn to_integer(&self) -> Outcome<BigInt> {
        let whole = self.truncated(0).filter(|_| self.is_whole());
        whole.ok_or_else(|| Failure::new("a whole number is needed").detail(self.general(None)))
    }

    pub fn to_i64(&self) -> Outcome<i64> {
        self.to_integer()?.to_i64().ok_or_else(|| Failure::new("this number is too large here"))
    }

    /// The nearest one.
    pub fn to_f64(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    pub fn negated(&self) -> Self {
        Self { is_negative: !self.is_negative, ..self.clone() }
    }

    pub fn abs(&self) -> Self {
        Self { is_negative: false, ..self.clone() }
    }

    /// The nearest whole number on this side of it.
    pub fn whole(&self, side: Ordering) -> Outcome<Self> {
        let Some(mut whole) = self.truncated(0) else { return Ok(self.clone()) };
        if !self.is_whole() && self.is_negative == side.is_lt() {
            whole += side as i8;
        }
        Self::signed(whole, 0, self.precision)
    }

    fn signed(mantissa: BigInt, exponent: i64, precision: u32) -> Outcome<Self> {
        let (sign, size) = mantissa.into_parts();
        Self::rounded(sign == Sign::Minus, size, exponent, precision)
    }

    /// Both as multiples of one power of two, and its exponent.
    fn aligned(&self, other: &Self) -> Option<(BigInt, BigInt, i64)> {
        let exponent = self.finite()?.1.min(other.finite()?.1);
        Some((self.truncated(-exponent)?, other.truncated(-exponent)?, exponent))
    }

    pub fn add(&self, other: &Self) -> Outcome<Self> {
        self.add_with(other, self.precision.max(other.precision))
    }

    fn add_with(&self, other: &Self, precision: u32) -> Outcome<Self> {
        match self.aligned(other) {
            Some(_) if self.is_zero() && other.is_zero() => {
                Ok(Self { is_negative: self.is_negative && other.is_negative, precision, ..self.clone() })
            }
            Some((a, b, exponent)) => Self::signed(a + b, exponent, precision),
            None if self.size == other.size && self.is_negative != other.is_negative => undefined(),
            None => Ok(if self.is_infinite() { self } else { other }.clone()),
        }
    }

    pub fn multiply(&self, other: &Self) -> Outcome<Self> {
        let product = self.multiply_with(other, WRITTEN_PRECISION)?;
        let needed = product.finite().map_or(0, |(mantissa, _)| mantissa.bits() as u32);
        Ok(Self { precision: needed.max(self.precision).max(other.precision), ..product })
    }

    fn multiply_with(&self, other: &Self, precision: u32) -> Outcome<Self> {
        let is_negative = self.is_negative != other.is_negative;
        match self.finite().zip(other.finite()) {
            Some(((a, x), (b, y))) => Self::rounded(is_negative, a * b, x + y, precision),
            None if self.is_zero() || other.is_zero() => undefined(),
            None => Ok(Self::infinity(is_negative)),
        }
    }

    pub fn divide(&self, other: &Self) -> Outcome<Self> {
        let is_negative = self.is_negative != other.is_negative;
        let precision = self.precision.max(other.precision);
        match (self.finite(), other.finite()) {
            (None, None) => undefined(),
            _ if self.is_zero() && other.is_zero() => undefined(),
            (Some(_), None) => Ok(Self::exact(is_negative, BigUint::ZERO, 0, precision)),
            (Some((a, x)), Some((b, y))) if !b.is_zero() => {
                Self::quotient(is_negative, a, b, x - y, precision)
            }
            _ => Ok(Self::infinity(is_negative)),
        }
    }

    /// It has the sign of `self`.
    pub fn remainder(&self, other: &Self) -> Outcome<Self> {
        if other.is_zero() {
            return Ok(self.clone());
        }
        let Some(times) = self.divide(other)?.truncated(0) else { return undefined() };
        let taken = other.multiply_with(&Self::signed(times, 0, self.precision)?, self.precision)?;
        self.add_with(&taken.negated(), self.precision)
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let side = |it: &Self| i8::from(it.is_infinite()) * if it.is_negative { -1 } else { 1 };
        self.aligned(other).map_or_else(|| side(self).cmp(&side(other)), |(a, b, _)| a.cmp(&b))
    }

    /// Fractions are equal if they read the same, whatever their precisions.
    pub fn equals(&self, other: &Self) -> bool {
        if self.is_whole() || other.is_whole() || self.precision == other.precision {
            self.compare(other).is_eq()
        } else {
            self.to_string() == other.to_string()
        }
    }

    /// All its digits, without the sign.
    pub fn digits(&self) -> Option<Decimal> {
        self.finite().map(|(mantissa, exponent)| Decimal::exact(mantissa, exponent))
    }

    /// The fewest digits that tell it from its neighbours.
    pub fn shortest(&self) -> Option<Decimal> {
        self.finite().map(|(mantissa, exponent)| Decimal::shortest(mantissa, exponent, self.precision))
    }

    /// As the verb `%g` prints it, with so many digits or else the fewest.
    pub fn general(&self, digits: Option<usize>) -> String {
        let decimal = if digits.is_some() { self.digits() } else { self.shortest() };
        self.with_sign(decimal.map(|it| it.general(digits)))
    }

    fn with_sign(&self, digits: Option<String>) -> String {
        match (digits, self.is_negative) {
            (Some(digits), false) => digits,
            (Some(digits), true) => format!("-{digits}"),
            (None, false) => "+Inf".to_owned(),
            (None, true) => "-Inf".to_owned(),
        }
    }
}

impl From<i64> for Number {
    fn from(integer: i64) -> Self {
        Self::exact(integer < 0, integer.unsigned_abs().into(), 0, 64)
    }
}

impl From<usize> for Number {
    fn from(count: usize) -> Self {
        Self::exact(false, count.into(), 0, 64)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.with_sign(self.shortest().map(|it| it.plain(None))))
    }
}
