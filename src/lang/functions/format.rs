//! `format` and `formatlist`, with Go's verbs.

use unicode_segmentation::UnicodeSegmentation;

use super::signature::{Function, GIVES_TEXT, GIVES_TEXTS, TEXT, WHATEVER, number};
use super::{json, texts};
use crate::lang::budget::{Budget, check_weight};
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Data, Number, Type, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::new("format", &[TEXT], GIVES_TEXT, |args, host| {
        let layout = args[0].text();
        match layout.split_once('%') {
            _ if args.iter().all(Value::is_wholly_known) => format(layout, &args[1..], host.budget()),
            Some((start, _)) => Ok(Value::starting_with(start)),
            None => Ok(Value::unknown(Type::Text)),
        }
    })
    .and_any_more(WHATEVER),
    Function::new("formatlist", &[TEXT], GIVES_TEXTS, |args, host| {
        format_list(args[0].text(), &args[1..], host.budget())
    })
    .and_any_more(WHATEVER),
];

fn format_list(layout: &str, args: &[Value], budget: &mut Budget) -> Outcome<Value> {
    let is_list = |arg: &Value| arg.ty().is_sequence() && !arg.is_null();
    let lengths: Vec<_> = args.iter().filter(|arg| is_list(arg)).filter_map(Value::known_length).collect();
    if lengths.iter().any(|length| *length != lengths[0]) {
        return fail("all lists must have the same length");
    }
    let has_open_length = |arg: &Value| match arg.ty() {
        Type::Any => arg.is_unknown(),
        _ => is_list(arg) && (arg.is_unknown() || arg.known_length().is_none()),
    };
    if args.iter().any(has_open_length) {
        return Ok(Value::unknown(Type::Text.list()));
    }
    let mut weight = 0;
    let rows = (0..lengths.first().copied().unwrap_or(1)).map(|place| {
        let row: Vec<_> = args.iter().map(|arg| arg.items().get(place).unwrap_or(arg).clone()).collect();
        budget.spend(row.len())?;
        let is_known = row.iter().all(Value::is_wholly_known);
        let text = if is_known { format(layout, &row, budget)? } else { Value::some(Type::Text) };
        weight += text.weight();
        check_weight(weight).map(|()| text)
    });
    Ok(Value::list(Type::Text, rows.collect::<Outcome<_>>()?))
}

/// `%-8.2[1]f`.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    /// It counts from 1.
    argument: Option<usize>,
    letter: char,
}

/// Takes the digits at the start. A number that large would be past any limit.
fn take_count(rest: &mut &str) -> Option<usize> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

impl<'a> Verb<'a> {
    fn take(rest: &mut &'a str) -> Option<Self> {
        let (flags, after) =
            rest.split_at(rest.len() - rest.trim_start_matches(['0', '#', '-', '+', ' ']).len());
        *rest = after;
        let width = take_count(rest).unwrap_or(0);
        let mut precision = None;
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            precision = Some(take_count(rest).unwrap_or(0));
        }
        let mut argument = None;
        if let Some(after) = rest.strip_prefix('[') {
            *rest = after;
            argument = Some(take_count(rest).filter(|place| *place > 0)?);
            *rest = rest.strip_prefix(']')?;
        }
        let letter = rest.chars().next().filter(char::is_ascii_alphabetic)?;
        *rest = &rest[1..];
        Some(Self { flags, width, precision, argument, letter })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn print(&self, value: &Value) -> Outcome<String> {
        check_weight(self.width.max(self.precision.unwrap_or(0)))?;
        let text = match (self.letter, &value.data) {
            ('v', Data::Text(text)) if !self.has('#') => text.to_string(),
            ('v', Data::Number(number)) if !self.has('#') => number.general(None),
            ('v', _) => json::encode(value)?,
            (_, Data::Null(_)) => return fail("only %v takes null"),
            ('t', _) => return Ok((value.convert(&Type::Bool)?.as_bool() == Some(true)).to_string()),
            ('s' | 'q', _) => {
                let most = self.precision.filter(|most| *most > 0).unwrap_or(usize::MAX);
                let text: String = value.convert(&Type::Text)?.text().graphemes(true).take(most).collect();
                if self.letter == 'q' { json::encode(&text.into())? } else { text }
            }
            ('b' | 'd' | 'o' | 'x' | 'X', _) => return self.integer(number(&value.convert(&Type::Number)?)?),
            ('e' | 'E' | 'f' | 'g' | 'G', _) => {
                return Ok(self.fraction(number(&value.convert(&Type::Number)?)?));
            }
            (other, _) => return Err(Failure::new("there is no such verb").detail(format!("%{other}"))),
        };
        let padding =
            if self.has('0') { "0" } else { " " }.repeat(self.width.saturating_sub(texts::length(&text)));
        Ok(if self.has('-') { text + &padding } else { padding + &text })
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match is_negative {
            true => "-",
            false if self.has('+') => "+",
            false if self.has(' ') => " ",
            false => "",
        }
    }

    fn padded(&self, sign: &str, digits: &str, with_zeros: bool) -> String {
        let missing = self.width.saturating_sub(sign.len() + digits.len());
        match with_zeros {
            true => format!("{sign}{}{digits}", "0".repeat(missing)),
            false if self.has('-') => format!("{sign}{digits}{}", " ".repeat(missing)),
            false => format!("{}{sign}{digits}", " ".repeat(missing)),
        }
    }

    fn integer(&self, number: &Number) -> Outcome<String> {
        let (base, prefix) = match self.letter {
            'b' => (2, "0b"),
            'o' => (8, "0"),
            'x' | 'X' => (16, "0x"),
            _ => (10, ""),
        };
        let digits = number.to_integer()?.magnitude().to_str_radix(base);
        if number.is_zero() && self.precision == Some(0) {
            return Ok(String::new());
        }
        let digits = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len())) + &digits;
        let start =
            [self.sign(number.has_minus() && !number.is_zero()), if self.has('#') { prefix } else { "" }];
        let text = self.padded(
            &start.concat(),
            &digits,
            self.has('0') && !self.has('-') && self.precision.is_none(),
        );
        Ok(if self.letter == 'X' { text.to_uppercase() } else { text })
    }

    fn fraction(&self, number: &Number) -> String {
        let Some(digits) = number.digits() else {
            return self.padded(if number.has_minus() { "-" } else { "+" }, "Inf", false);
        };
        let text = match self.letter {
            'f' => digits.plain(Some(self.precision.unwrap_or(6))),
            'e' | 'E' => digits.scientific(self.precision.unwrap_or(6)),
            _ => number.abs().general(self.precision),
        };
        let text = if self.letter.is_ascii_uppercase() { text.to_uppercase() } else { text };
        self.padded(self.sign(number.has_minus()), &text, self.has('0'))
    }
}

fn format(layout: &str, args: &[Value], budget: &mut Budget) -> Outcome<Value> {
    let mut out = String::new();
    let mut rest = layout;
    let mut place = 0;
    let mut furthest = 0;
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        rest = after;
        if let Some(after) = rest.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        let verb =
            Verb::take(&mut rest).ok_or_else(|| Failure::new("a % starts no verb; write %% for the sign"))?;
        place = verb.argument.unwrap_or(place + 1);
        furthest = furthest.max(place);
        let arg = args.get(place - 1).ok_or_else(|| Failure::new("there are more verbs than arguments"))?;
        let printed = verb.print(arg)?;
        budget.spend(8).and(budget.spend_bytes(8 * printed.len().max(arg.weight())))?;
        check_weight(out.len() + printed.len())?;
        out.push_str(&printed);
    }
    if furthest < args.len() {
        return fail("there are more arguments than verbs");
    }
    budget.spend_bytes(layout.len())?;
    Ok((out + rest).into())
}
