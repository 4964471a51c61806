//! Small expressions that would take the operator's time or memory.

use crate::lang::{Evaluator, Given, parse};

/// `start`, put through `step` so many times. The step has the last value as `it`.
fn repeated(start: &str, step: &str, times: usize) -> String {
    (0..times).fold(start.to_owned(), |last, _| format!("[for it in [{last}] : {step}][0]"))
}

/// With the stack that the program's threads have.
fn on_a_thread(test: fn()) {
    std::thread::Builder::new().stack_size(8 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn each_is_refused_at_a_limit_that_try_does_not_hide() {
    on_a_thread(costly_expressions);
}

fn costly_expressions() {
    let text = repeated(r#""0123456789""#, r#""${it}${it}${it}${it}""#, 7);
    let cases = [
        ("[for a in range(1000) : [for b in range(1000) : range(1000)]]".to_owned(), "limit of"),
        (
            "[for a in range(999) : 0 if [for b in range(999) : 0 if [for c in [range(999)] : c] == 0] == 0]"
                .to_owned(),
            "steps",
        ),
        (r#"format("%999999999999d", 1)"#.to_owned(), "64 MiB"),
        (r#"format("%.99999999f", 1)"#.to_owned(), "64 MiB"),
        (r#"indent(1e12, "a\nb")"#.to_owned(), "64 MiB"),
        (repeated("1", "[it, it]", 30), "64 MiB"),
        (repeated("1", "true ? null : [it, it]", 25), "limit of"),
        (repeated("1", "[[[[it]]]]", 20), "64 levels"),
        (repeated("10", "it * it", 15), "digits"),
        ("setproduct(range(999), range(999), range(999))".to_owned(), "64 MiB"),
        (format!(r#"[for it in [{text}] : replace(it, "", it)]"#), "64 MiB"),
        (format!(r#"[for it in [{text}] : join(it, range(999))]"#), "64 MiB"),
        (format!(r#"regexall("(.{{1,900}}x)?", {text})"#), "steps"),
        (format!("regex(\"(?i){}\", \"\")", "[\\\\s\\\\S]".repeat(1000)), "steps"),
        (
            r#"[for t in ["$${templatestring(t, {t = t})}"] : templatestring(t, {t = t})]"#.to_owned(),
            "too deep",
        ),
        (
            format!(
                "yamldecode({:?})",
                (1..30).fold("a0: &a0 x".to_owned(), |all, n| format!(
                    "{all}\na{n}: &a{n} [*a{0}, *a{0}]",
                    n - 1
                ))
            ),
            "64 MiB",
        ),
        (format!("jsondecode(\"{}{}\")", "[".repeat(100), "]".repeat(100)), "64 levels"),
    ];
    for (source, limit) in cases {
        // An unoptimized test would take long to use the whole budget up.
        let mut evaluator = Evaluator::with_steps(500_000);
        let node = parse(&format!("try(true || {source} == 0, 0)")).unwrap();
        let errors = evaluator.evaluate(&node, Given::default()).map(drop).expect_err(&source);
        assert!(errors[0].message.contains(limit), "{source}: {errors:?}");
    }
}

#[test]
fn a_deep_expression_is_refused_before_it_fills_the_stack() {
    on_a_thread(deep_expressions);
}

fn deep_expressions() {
    let deep = |open: &str, close: &str| format!("{}1{}", open.repeat(50_000), close.repeat(50_000));
    let directives = format!("\"{}\"", deep("%{ if true }", "%{ endif }"));
    let others = [
        ("(", ")"),
        ("[", "]"),
        ("-", ""),
        ("", "+1"),
        ("", "[*]"),
        ("\"${", "}\""),
        ("f(", ")"),
        ("a?b:", ""),
    ];
    for source in others.map(|(open, close)| deep(open, close)).into_iter().chain([directives]) {
        assert!(parse(&source).unwrap_err().message.contains("deep"), "{}", &source[..20]);
    }
}
