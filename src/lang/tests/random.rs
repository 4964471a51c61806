//! Random expressions that mostly have the right types.

use rand::prelude::*;
use rand::rngs::SmallRng;

/// For each sort of value: its plain forms, and those made of others. `@T` stands for a text, `@N` for a number,
/// `@B` for a boolean, `@L` for a list of texts, `@K` for one of numbers, `@M` for a map and `@A` for any of these.
const SORTS: [(char, &[&str], &[&str]); 6] = [
    (
        'T',
        &[
            r#""""#,
            r#""a""#,
            r#""b""#,
            r#""a,b c""#,
            r#""12""#,
            r#""true""#,
            r#""Éé日本""#,
            r#"" x\n<y> ""#,
            "local.text",
            "local.id",
        ],
        &[
            r#""${@T}-${@N}""#,
            r#""${@B}${@T}""#,
            r#""%{ if @B }y%{ else }${@T}%{ endif }""#,
            r#""%{ for it in @L }${it};%{ endfor }""#,
            "upper(@T)",
            "lower(@T)",
            "title(@T)",
            "strrev(@T)",
            "trimspace(@T)",
            "trim(@T, @T)",
            "trimprefix(@T, @T)",
            "substr(@T, @N, @N)",
            "replace(@T, @T, @T)",
            r#"replace(@T, "/[a-c]+/", "<$0>")"#,
            "join(@T, @L)",
            r#"format("%s|%5.2f|%v", @T, @N, @A)"#,
            r#"format("%-6s%03d%q", @T, @N, @T)"#,
            "jsonencode(@A)",
            "yamlencode(@A)",
            "base64encode(@T)",
            "urlencode(@T)",
            "md5(@T)",
            "tostring(@N)",
            "tostring(@A)",
            "element(@L, @N)",
            "coalesce(@T, @T)",
            r#"lookup(@M, @T, "none")"#,
            "@L[0]",
            "@M.a",
            "one(@L)",
            "indent(2, @T)",
            "chomp(@T)",
            r#"cidrsubnet("10.0.0.0/16", 8, abs(@N))"#,
            r#"templatestring("<$${it}>", {it = @T})"#,
            r#"regex("[a-z]", @T)"#,
        ],
    ),
    (
        'N',
        &["0", "1", "2", "3", "-1", "0.5", "2.675", "10", "1e3", "9007199254740993", "local.number"],
        &[
            "(@N + @N)",
            "(@N - @N)",
            "(@N * @N)",
            "(@N / 4)",
            "(@N / 3)",
            "(@N % 3)",
            "@N + @N * @N",
            "-@N",
            "abs(@N)",
            "ceil(@N)",
            "floor(@N)",
            "min(@N, @N)",
            "max(@K...)",
            "sum(@K)",
            "length(@L)",
            "length(@T)",
            "length(@M)",
            "length(@A)",
            "tonumber(@T)",
            "index(@L, @T)",
            "signum(@N)",
            "parseint(@T, 16)",
            "@K[1]",
            "(length(@L) / length(@T))",
        ],
    ),
    (
        'B',
        &["true", "false", "local.bool"],
        &[
            "(@B && @B)",
            "(@B || @B)",
            "@B || @B && @B",
            "!@B",
            "(@N < @N)",
            "(@N >= @N)",
            "(@T == @T)",
            "(@A == @A)",
            "(@L != @L)",
            "(@A != null)",
            "contains(@L, @T)",
            "startswith(@T, @T)",
            "endswith(@T, @T)",
            "strcontains(@T, @T)",
            "can(@A)",
            "alltrue([@B, @B])",
            "anytrue([@B, @B])",
            "tobool(@T)",
            "issensitive(@A)",
        ],
    ),
    (
        'L',
        &[
            "[]",
            r#"["a"]"#,
            r#"["b", "a", "b"]"#,
            r#"tolist(["x", ""])"#,
            r#"toset(["b", "a"])"#,
            "local.texts",
        ],
        &[
            "[@T, @T]",
            "[@T]",
            "[@A, @A]",
            "tolist(@L)",
            "toset(@L)",
            "concat(@L, @L)",
            "distinct(@L)",
            "compact(@L)",
            "sort(@L)",
            "reverse(@L)",
            "flatten([@L, [@L], @T])",
            "split(@T, @T)",
            "keys(@M)",
            "values(@M)",
            "slice(@L, 0, 1)",
            "coalescelist(@L, @L)",
            "setunion(@L, @L)",
            "setintersection(@L, @L)",
            "setsubtract(@L, @L)",
            "flatten(setproduct(@L, @L))",
            "flatten(chunklist(@L, 2))",
            r#"formatlist("%s=%v", @L, @N)"#,
            r#"[for it in @L : "${it}!"]"#,
            "[for key, it in @M : key if @B]",
            "[for it in @L : it if it != @T]",
            "[{a = @T}, {a = @T}][*].a",
            "@T[*]",
            r#"regexall("[a-z]+", @T)"#,
            "matchkeys(@L, @L, @L)",
        ],
    ),
    (
        'K',
        &["[1, 2]", "[3]", "toset([2, 10, 1])"],
        &[
            "[@N, @N]",
            "range(@N % 4)",
            "[for n, it in @L : n]",
            "[for it in @K : it * @N]",
            "tolist(@K)",
            "toset(@K)",
            "concat(@K, @K)",
        ],
    ),
    (
        'M',
        &["{}", r#"{a = "x"}"#, r#"{a = 1, b = "y"}"#, r#"tomap({a = "p", b = "q"})"#, "local.map"],
        &[
            "{a = @T, b = @A}",
            "{(@T) = @T}",
            "merge(@M, @M)",
            "tomap(@M)",
            "zipmap(@L, @L)",
            "{for it in @L : it => @T}",
            "{for key, it in @M : it => key...}",
            "{for key, it in @M : upper(key) => it if @B}",
            "jsondecode(jsonencode(@M))",
            "yamldecode(yamlencode(@M))",
            "transpose({a = @L, b = @L})",
        ],
    ),
];

/// Those that every sort has. `@S` stands for the same sort.
const COMMON: [&str; 7] = [
    "(@B ? @S : @S)",
    "(@B ? @S : null)",
    "(@B ? @S : @A)",
    "try(@S, @S)",
    "sensitive(@S)",
    "sensitive(@S)",
    "nonsensitive(@S)",
];

pub fn expressions(seed: u64) -> impl Iterator<Item = String> {
    let mut rng = SmallRng::seed_from_u64(seed);
    std::iter::repeat_with(move || {
        let depth = rng.random_range(1..=4);
        expression('A', depth, &mut rng)
    })
}

fn expression(sort: char, depth: usize, rng: &mut SmallRng) -> String {
    let wanted = SORTS.iter().find(|it| it.0 == sort).filter(|_| rng.random_ratio(39, 40));
    let (sort, plain, composed) = wanted.or(SORTS.choose(rng)).unwrap();
    let forms = match rng.random_range(0..100) {
        0..2 => &["null", "local.any"][..],
        _ if depth == 0 => plain,
        2..20 => plain,
        20..38 => &COMMON,
        _ => composed,
    };
    let mut pieces = forms.choose(rng).unwrap().split('@');
    let start = pieces.next().unwrap().to_owned();
    pieces.fold(start, |text, piece| {
        let inner = piece.chars().next().filter(|it| *it != 'S').unwrap_or(*sort);
        let part = expression(inner, depth - 1, rng);
        let is_reached_into = piece[1..].starts_with(['[', '.']) && !piece[1..].starts_with("...");
        text + &if is_reached_into { format!("({part})") } else { part } + &piece[1..]
    })
}
