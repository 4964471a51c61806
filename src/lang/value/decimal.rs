//! The decimal digits of a number, and the ways to lay them out.

use num_bigint::BigUint;
use num_traits::Zero;

/// `0.digits * 10^point`. The digits end in no zero, so zero has none.
pub struct Decimal {
    digits: String,
    point: i64,
}

/// Gives the factor that makes `2^exponent` a whole number of decimal units, and the places of that unit.
fn decimal_scale(exponent: i64) -> (BigUint, i64) {
    if exponent >= 0 {
        (BigUint::from(1u8) << exponent, 0)
    } else {
        (BigUint::from(5u8).pow(exponent.unsigned_abs() as u32), -exponent)
    }
}

impl Decimal {
    fn of(units: &BigUint, places: i64) -> Self {
        let all = units.to_string();
        let point = if units.is_zero() { 0 } else { all.len() as i64 - places };
        Self { digits: all.trim_end_matches('0').to_owned(), point }
    }

    pub(super) fn exact(mantissa: &BigUint, exponent: i64) -> Self {
        let (factor, places) = decimal_scale(exponent);
        Self::of(&(mantissa * factor), places)
    }

    /// The roundest decimal that lies within half a last bit of the number.
    pub(super) fn shortest(mantissa: &BigUint, exponent: i64, precision: u32) -> Self {
        let spare_bits = u64::from(precision).saturating_sub(mantissa.bits());
        if (0..=spare_bits as i64).contains(&exponent) {
            return Self::exact(mantissa, exponent);
        }
        let (half_bit, places) = decimal_scale(exponent - spare_bits as i64 - 1);
        let middle = (mantissa << (spare_bits + 1)) * &half_bit;
        // A decimal at the very edge reads back as the neighbour whose last bit is zero.
        let reach = half_bit - u8::from(spare_bits == 0);
        let nearest_with = |zeros: u32| {
            let unit = BigUint::from(10u8).pow(zeros);
            let below = &middle % &unit;
            let above = &unit - &below;
            let rounds_up = above < below || above == below && (&middle / &unit).bit(0);
            match rounds_up {
                true if above <= reach => Some(&middle + above),
                false if below <= reach => Some(&middle - below),
                _ => None,
            }
        };
        let counts: Vec<u32> = (0..=middle.bits() as u32 / 3 + 1).collect();
        let possible = counts.partition_point(|zeros| nearest_with(*zeros).is_some());
        let roundest = nearest_with(possible.saturating_sub(1) as u32);
        Self::of(roundest.as_ref().unwrap_or(&middle), places)
    }

    /// With at most so many digits. From halfway it goes to the even one.
    fn rounded(self, count: i64) -> Self {
        let Ok(count) = usize::try_from(count) else { return Self::of(&BigUint::ZERO, 0) };
        let Some((kept, rest)) = self.digits.split_at_checked(count) else { return self };
        let kept: BigUint = kept.parse().unwrap_or_default();
        let rounds_up = rest > "5" || rest == "5" && kept.bit(0);
        Self::of(&(kept + u8::from(rounds_up)), count as i64 - self.point)
    }

    /// The digits in these places, with zeros where there are none.
    fn run(&self, places: std::ops::Range<i64>) -> String {
        let at = |place| self.digits.as_bytes().get(usize::try_from(place).ok()?).map(|it| char::from(*it));
        places.map(|place| at(place).unwrap_or('0')).collect()
    }

    /// `12.50`, with so many places after the point or else all.
    pub fn plain(self, places: Option<usize>) -> String {
        let places = places.map_or(self.digits.len() as i64 - self.point, |it| it as i64).max(0);
        let count = self.point + places;
        let it = self.rounded(count);
        let whole = if it.point > 0 { it.run(0..it.point) } else { "0".to_owned() };
        if places == 0 { whole } else { format!("{whole}.{}", it.run(it.point..it.point + places)) }
    }

    /// `1.25e+01`.
    pub fn scientific(self, places: usize) -> String {
        let it = self.rounded(places as i64 + 1);
        let power = if it.digits.is_empty() { 0 } else { it.point - 1 };
        let point = if places > 0 { "." } else { "" };
        format!("{}{point}{}e{power:+03}", it.run(0..1), it.run(1..places as i64 + 1))
    }

    /// Scientific for the very large and the very small, and else plain.
    pub fn general(self, digits: Option<usize>) -> String {
        let digits = digits.map(|it| it.max(1) as i64);
        let it = self.rounded(digits.unwrap_or(i64::MAX));
        if (-4..digits.unwrap_or(6)).contains(&(it.point - 1)) {
            it.plain(None)
        } else {
            let places = it.digits.len().saturating_sub(1);
            it.scientific(places)
        }
    }
}
