use super::*;

const PLENTY: Duration = Duration::from_secs(30);

#[test]
fn results_are_plain_numbers() {
    let cases = [
        ("26 * 9/5 + 32", "78.8"),
        ("0.1 + 0.2", "0.3"),
        ("2**100", "1267650600228229401496703205376"),
        ("-2^2 + 2^-1 + 2^3^2", "508.5"),
        ("（１２＋３）×４÷８＝", "7.5"),
        ("1,234,567.5 + 007 + .5 + 5. + 1e3 + 0", "1235580"),
        ("15% * 80", "12"),
        ("15% of 80 + 50% - 1", "17"),
        ("100 + 10%", "110"),
        ("200 - 15% + (10 %)", "187"),
        ("80 * (1 - 10% - 5%)", "68"),
        ("5% + 3%", "0.08"),
        ("100 + 100 * 10% + 10% * 50", "115"),
        ("10 % 3 + 10 % -3 + 5.5 mod 2", "0.5"),
        ("2/3", "0.666666666666667"),
        ("-1/3e12", "-0.000000000000333333333333333"),
        ("1e20/3", "33333333333333333333.33"),
        ("1/2^20", "0.00000095367431640625"),
        ("sqrt(2)", "1.4142135623731"),
        ("sqrt(2)^2 + sqrt(16) + log10(1000) + log(8, 2)", "12"),
        ("π * 2²", "12.5663706143592"),
        ("sin(pi) + cos(0)", "1"),
        ("exp(1)", "2.71828182845905"),
        ("1.05^(1/365)", "1.00013368061711"),
        ("round(2.675, 2) + round(-0.5)", "1.68"),
        ("floor(10^20 + 1.5)", "100000000000000000001"),
        ("floor(-1.5) * ceil(1.2) * abs(-1)", "-4"),
        ("max(1, 5,3) - min(2, -1) + 5!", "126"),
        ("-0", "0"),
    ];
    let results = cases.map(|(expression, expected)| (expression, calculate(expression, PLENTY), expected));
    let wrong: Vec<_> = results.iter().filter(|(_, result, expected)| result.as_deref() != Ok(expected)).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn a_discounted_amount_in_brackets_is_no_percentage() {
    for (expression, expected) in [("100 + (200 - 10%)", "280"), ("(200 - 10%) + 5%", "189"), ("100 + -10%", "90")] {
        assert_eq!(calculate(expression, PLENTY).unwrap(), expected, "{expression}");
    }
}

#[test]
fn superscript_digits_make_one_exponent() {
    assert_eq!(calculate("2²³", PLENTY).unwrap(), "8388608");
    assert_eq!(calculate("2² + 2³", PLENTY).unwrap(), "12");
    assert!(calculate("2²3", PLENTY).unwrap_err().contains("expected an operator"));
}

#[test]
fn refusals_name_the_cause() {
    for (expression, cause) in [
        ("", "expected a number at the end"),
        ("1/0", "division by zero"),
        ("1,5 + 1", "expected an operator at `,5 + 1`"),
        ("max(1,234)", "one number or several"),
        ("(1 + 2", "expected an operator or `)`"),
        ("1.2.3", "not a number"),
        ("5 km", "at `km`"),
        ("三加五", "expected a number"),
        ("log(100)", "ambiguous"),
        ("sqrt(-1)", "not a real number"),
        ("(x: x x)(x: x x)", "`x` is not a number"),
        ("10^1000", "over 1000 digits"),
        (&"1".repeat(1001), "over 1000 characters"),
        (&"(".repeat(1000), "nests over"),
        (&"-".repeat(1000), "nests over"),
        (&"1^".repeat(500), "nests over"),
    ] {
        let message = calculate(expression, PLENTY).unwrap_err();
        assert!(message.contains(cause), "{expression}: {message}");
    }
}

#[test]
fn the_longest_and_deepest_expressions_fit_the_stack() {
    assert_eq!(calculate(&["1"; 500].join("+"), PLENTY).unwrap(), "500");
    assert_eq!(calculate(&format!("{}1{}", "abs(".repeat(32), ")".repeat(32)), PLENTY).unwrap(), "1");
}

#[test]
fn endless_work_is_interrupted() {
    for expression in ["9^9^9", "99999999!", "1e99999999999", "1e-99999999999", "round(1, 99999999999)"] {
        let message = calculate(expression, Duration::from_millis(50)).unwrap_err();
        assert!(message.contains("too large"), "{expression}: {message}");
    }
}

#[test]
fn any_text_gives_a_number_or_a_refusal() {
    let pieces = "0 1 7 2.5 1,000 . e pi + - * / ^ % ! ( ) , sqrt( ln( round( tan( 北 ×".split(' ').collect::<Vec<_>>();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let expression: String = (0..random.usize(1..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        if let Ok(result) = calculate(&expression, Duration::from_millis(20)) {
            assert!(result.parse::<f64>().is_ok(), "{expression}: {result}");
        }
    }
}
