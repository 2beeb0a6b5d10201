//! Numbers, `+ - * /`, unary minus and parentheses, by precedence climbing.

pub fn calculate(expression: &str) -> Option<f64> {
    fn climb(rest: &mut &str, level: u8) -> Option<f64> {
        let mut value = if let Some(inner) = rest.strip_prefix('(') {
            *rest = inner;
            let value = climb(rest, 0)?;
            *rest = rest.strip_prefix(')')?;
            value
        } else if let Some(operand) = rest.strip_prefix('-') {
            *rest = operand;
            -climb(rest, 2)?
        } else {
            let digits = rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len());
            let (number, tail) = rest.split_at(digits);
            *rest = tail;
            number.parse().ok()?
        };
        loop {
            let (precedence, apply): (u8, fn(f64, f64) -> f64) = match rest.bytes().next() {
                Some(b'+') if level < 1 => (1, |a, b| a + b),
                Some(b'-') if level < 1 => (1, |a, b| a - b),
                Some(b'*') if level < 2 => (2, |a, b| a * b),
                Some(b'/') if level < 2 => (2, |a, b| a / b),
                _ => return Some(value),
            };
            *rest = &rest[1..];
            value = apply(value, climb(rest, precedence)?);
        }
    }
    let compact = expression.replace(' ', "");
    let mut rest = Some(compact.as_str()).filter(|text| text.len() <= 256)?;
    climb(&mut rest, 0).filter(|_| rest.is_empty())
}
