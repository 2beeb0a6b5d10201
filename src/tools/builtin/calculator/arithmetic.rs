//! The calculator's operations. fend is given one flat, short formula at a time, under one deadline.

use std::time::{Duration, Instant};

use fend_core::{Context, Interrupt};

/// Of a result whose decimals never end.
const SIGNIFICANT_DIGITS: i64 = 15;
/// fend takes a root by bisection on exact fractions, which is too slow for higher ones.
const MAX_EXACT_ROOT: u8 = 3;

/// A number as fend can read it: a literal, or the name of a variable.
#[derive(Clone)]
pub struct Number(String);

pub type Computed = Result<Number, String>;

pub struct Arithmetic {
    context: Context,
    deadline: Deadline,
    variables: usize,
}

struct Deadline(Instant);

impl Interrupt for Deadline {
    fn should_interrupt(&self) -> bool {
        Instant::now() >= self.0
    }
}

/// A number in lowest terms, as digits.
struct Fraction {
    is_exact: bool,
    is_negative: bool,
    numerator: String,
    denominator: String,
}

impl Arithmetic {
    pub fn new(time_limit: Duration) -> Self {
        Self { context: Context::new(), deadline: Deadline(Instant::now() + time_limit), variables: 0 }
    }

    pub fn literal(text: &str) -> Computed {
        text.parse::<f64>().map_err(|_| format!("`{text}` is not a number"))?;
        // fend refuses `007` and `5.`.
        let text = text.trim_start_matches('0').trim_end_matches('.');
        let zero = if text.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "0" };
        Ok(Number(format!("{zero}{text}")))
    }

    pub fn constant(&mut self, name: &str) -> Computed {
        match name {
            "e" | "pi" => self.compute(name),
            _ => Err(format!(
                "`{name}` is not a number; look values up with another tool first, leave out units, and put brackets after a function"
            )),
        }
    }

    pub fn apply(&mut self, left: &Number, operator: &str, right: &Number) -> Computed {
        self.compute(&format!("{} {operator} {}", left.0, right.0))
    }

    pub fn negate(&mut self, value: &Number) -> Computed {
        self.compute(&format!("-{}", value.0))
    }

    pub fn percent(&mut self, value: &Number) -> Computed {
        self.compute(&format!("{} / 100", value.0))
    }

    pub fn factorial(&mut self, value: &Number) -> Computed {
        self.compute(&format!("{}!", value.0))
    }

    /// Has the sign of the divisor.
    pub fn modulo(&mut self, dividend: &Number, divisor: &Number) -> Computed {
        let quotient = self.apply(dividend, "/", divisor)?;
        let whole = self.floor(&quotient)?;
        self.compute(&format!("{} - {} * {}", dividend.0, whole.0, divisor.0))
    }

    pub fn power(&mut self, base: &Number, exponent: &Number) -> Computed {
        if self.fraction(exponent)?.denominator.parse().is_ok_and(|root: u8| root <= MAX_EXACT_ROOT) {
            return self.apply(base, "^", exponent);
        }
        let base = self.float(base)?;
        match base.powf(self.float(exponent)?) {
            power if power.is_normal() || base == 0.0 && power == 0.0 => self.compute(&format!("approx. {power}")),
            _ => Err("the power is out of range, or not a real number".into()),
        }
    }

    pub fn call(&mut self, name: &str, arguments: &[Number]) -> Computed {
        match (name, arguments) {
            ("abs" | "sqrt" | "cbrt" | "ln" | "log2" | "log10", [x]) => self.compute(&format!("{name}({})", x.0)),
            ("sin" | "cos" | "tan" | "asin" | "acos" | "atan", [x]) => {
                // fend goes through a float here, and would not notice an overflow.
                self.float(x)?;
                self.compute(&format!("{name}({})", x.0))
            }
            ("exp", [x]) => self.constant("e").and_then(|e| self.power(&e, x)),
            ("log", [x, base]) => self.compute(&format!("(ln({})) / (ln({}))", x.0, base.0)),
            ("log", [_]) => Err("`log` is ambiguous: use ln(x), log10(x) or log(x, base)".into()),
            ("pow", [base, exponent]) => self.power(base, exponent),
            ("floor", [x]) => self.floor(x),
            ("ceil", [x]) => self.negate(x).and_then(|x| self.floor(&x)).and_then(|x| self.negate(&x)),
            ("round", [x]) => self.round(x, 0),
            ("round", [x, places]) => {
                let places = self.decimal(places)?.parse().map_err(|_| "`round` takes a whole number of places")?;
                self.round(x, places)
            }
            ("min" | "max", [first, rest @ ..]) => rest.iter().try_fold(first.clone(), |best, next| {
                let difference = self.apply(next, "-", &best)?;
                Ok(if self.fraction(&difference)?.is_negative == (name == "min") { next.clone() } else { best })
            }),
            _ => Err(format!("there is no function `{name}` that takes {} argument(s)", arguments.len())),
        }
    }

    /// In full if its decimals end, and rounded if not.
    pub fn decimal(&mut self, value: &Number) -> Result<String, String> {
        let text = self.fend(&value.0, true)?;
        if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.' || byte == b'-') {
            return Ok(text);
        }
        let Fraction { is_exact, numerator, denominator, .. } = self.fraction(value)?;
        let leads = numerator.trim_end_matches('0') >= denominator.trim_end_matches('0');
        let whole_digits = numerator.len() as i64 - denominator.len() as i64 + i64::from(leads);
        let places = SIGNIFICANT_DIGITS - whole_digits;
        let rounded = self.round(value, if is_exact { places.max(2) } else { places })?;
        self.fend(&rounded.0, true)
    }

    /// fend's own `floor` and `round` go through a float, and lose digits.
    fn floor(&mut self, value: &Number) -> Computed {
        let Fraction { is_negative, numerator, denominator, .. } = self.fraction(value)?;
        let (sign, dividend) = match is_negative {
            true => ("-", self.compute(&format!("{numerator} + {denominator} - 1"))?.0),
            false => ("", numerator),
        };
        self.compute(&format!("{sign}({dividend} - {dividend} mod {denominator}) / {denominator}"))
    }

    /// Halves go away from zero.
    fn round(&mut self, value: &Number, places: i64) -> Computed {
        let Fraction { is_negative, numerator, denominator, .. } = self.fraction(value)?;
        let scaled = self.compute(&format!("{numerator} / {denominator} * 10^{places} + 0.5"))?;
        let whole = self.floor(&scaled)?;
        self.compute(&format!("{}{} / 10^{places}", if is_negative { "-" } else { "" }, whole.0))
    }

    fn fraction(&mut self, value: &Number) -> Result<Fraction, String> {
        let text = self.fend(&format!("{} to fraction", value.0), true)?;
        let signed = text.trim_start_matches("approx. ");
        let digits = signed.trim_start_matches('-');
        if !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'/') {
            return Err("the result is not a real number".into());
        }
        let (numerator, denominator) = digits.split_once('/').unwrap_or((digits, "1"));
        let (numerator, denominator) = (numerator.to_owned(), denominator.to_owned());
        Ok(Fraction { is_exact: signed == text, is_negative: digits != signed, numerator, denominator })
    }

    fn float(&mut self, value: &Number) -> Result<f64, String> {
        let text = self.fend(&format!("{} to 20 sf", value.0), true)?;
        let float = text.trim_start_matches("approx. ").parse().ok().filter(|float: &f64| float.is_finite());
        float.ok_or_else(|| "a value is out of range, or not a real number".into())
    }

    fn compute(&mut self, formula: &str) -> Computed {
        self.variables += 1;
        let name = format!("value{}", self.variables);
        self.fend(&format!("{name} = {formula}"), false)?;
        Ok(Number(name))
    }

    /// Writing out digits is the costly part, so it is done only on request.
    fn fend(&mut self, formula: &str, write_result: bool) -> Result<String, String> {
        self.context.set_echo_result(write_result);
        match fend_core::evaluate_with_interrupt(formula, &mut self.context, &self.deadline) {
            Ok(result) => Ok(result.get_main_result().to_owned()),
            Err(_) if self.deadline.should_interrupt() => Err("the numbers are too large to finish in time".into()),
            Err(message) => Err(message),
        }
    }
}
